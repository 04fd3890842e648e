"""Workers that outlive the command that started them, so that the tests warm each kind only once.

Every job runs in a fork of its own, so a job cannot tell whether its worker served an earlier command.
"""

import contextlib
import os
from unittest import mock

from harness.environments.matrix import matrix
from harness.runner.pool import Pool
from harness.sweep.database import NEEDS

# The workers of other environments are seldom needed twice, and each holds hundreds of MB.
KEPT_ENVIRONMENTS = {"torch112", list(matrix().torch)[-1], "onnx", "ort", "tvm"}


def _variables():
    """Those that a worker could read. Only the controller runs uv and knows the store."""
    unread = ("PYTEST_", "UV_", "HARNESS_HOME")
    return {name: value for name, value in os.environ.items() if not name.startswith(unread)}


class WarmWorkers:
    def __init__(self, folder):
        self.pool, self._variables = Pool(folder, many_jobs=True), _variables()

    def serve(self, role):
        """Whether a kept worker is the same as one that the command would start now."""
        environment = role.environment
        usual = environment.name in KEPT_ENVIRONMENTS and set(environment.added) <= set(NEEDS) and not role.salt
        return usual and _variables() == self._variables

    @contextlib.contextmanager
    def lent(self):
        """Sessions that are opened inside this block use the kept workers."""
        with mock.patch("harness.runner.session.Pool", lambda scratch, _: _BorrowingPool(scratch, self)):
            yield


class _BorrowingPool(Pool):
    """One session's pool. It starts, releases and stops only the workers that it cannot borrow."""

    def __init__(self, scratch, kept):
        super().__init__(scratch)
        self._kept = kept

    def _pool_for(self, role):
        return self._kept.pool if self._kept.serve(role) and not self._stopped else super()

    def start_early(self, role):
        """The other test processes keep the cores busy, and a guessed role may get no job."""

    def perform(self, role, *arguments, **keywords):
        return self._pool_for(role).perform(role, *arguments, **keywords)

    def branch(self, base, folder):
        return self._pool_for(base).branch(base, folder)

    def canary(self, role):
        return self._pool_for(role).canary(role)
