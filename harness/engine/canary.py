"""Try out a new environment. A run does not need this, since each worker's warm-up is its canary."""

from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.environments.specs import Spec
from harness.graphs.running import runtime_role
from harness.runner.pool import Role
from harness.runner.releases import open_release
from harness.runner.session import Session


def canary(session: Session, spec: Spec, environment: Environment) -> str | None:
    """Say why one of the environment's exporters or runtimes fails on a trivial model, if one does."""
    hosts = [name for name, host in matrix().host.items() if host.environment == spec.name]
    releases = [open_release(session, wanted) for wanted in ([spec.torch] if spec.torch else hosts)]
    roles: list[object] = [release.role(name) for release in releases for name in release.abilities.opsets]
    runtimes = [name for name, runtime in matrix().runtime.items() if runtime.environment == spec.name]
    # Another build may lack what the later ones need, as old ORT wheels lack the library of `ort-c`.
    roles += [runtime_role(session, name) for name in (runtimes[:1] if spec.has_own_runtime else runtimes)]
    try:
        return next(filter(None, (session.pool.canary(role) for role in roles if isinstance(role, Role))), None)
    finally:
        session.pool.release(environment)
