"""Trying out a new environment. A run needs none of this, since each worker's warm-up is its canary."""

from harness.engine.graph import runtime_warm_up
from harness.engine.pool import Role
from harness.engine.releases import open_release, torch_role
from harness.engine.session import Session
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.environments.specs import Spec


def canary(session: Session, spec: Spec, environment: Environment) -> str | None:
    """Why one of the environment's exporters or runtimes fails on a trivial model, if one does."""
    if spec.torch:
        roles = [torch_role(environment, name) for name in open_release(session, spec.torch).abilities.opsets]
    else:
        runtimes = [name for name, runtime in matrix().runtime.items() if runtime.environment == spec.name]
        roles = [Role(environment, runtime_warm_up(name)) for name in runtimes]
    try:
        return next(filter(None, map(session.pool.canary, roles)), None)
    finally:
        session.pool.release(environment)
