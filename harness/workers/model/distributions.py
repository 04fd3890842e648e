"""The objects of torch.distributions as trees of their parameters."""

from __future__ import annotations

from typing import Any

from torch.distributions import Distribution, Transform
from torch.distributions.utils import lazy_property

from harness.workers.model.holding import reaches

WITHOUT_VALIDATION = """\
# A distribution checks its parameters by branching on their values, which no graph can hold.
torch.distributions.Distribution.set_default_validate_args(False)


"""
# What torch works out from the parameters and keeps, and what a transform remembers of its last call.
_DERIVED = (
    "_param",
    "_cached_x_y",
    "_capacitance_tril",
    "_unbroadcasted_scale_tril",
    "_unbroadcasted_cov_factor",
    "_unbroadcasted_cov_diag",
)


def is_distribution(node: Any) -> bool:
    return isinstance(node, Distribution)


def parameters(node: Any) -> list[str] | None:
    """Return the attributes that define a distribution or a transform, and None for any other object."""
    if not isinstance(node, (Distribution, Transform)):
        return None
    declared = _declared(node)
    if declared and type(node).__module__.startswith("torch.distributions."):
        # The relaxed distributions do not declare their temperature.
        others = ["temperature"] if hasattr(node, "temperature") else []
    else:
        others = [name for name in vars(node) if not _is_derived(node, name)]
    return [name for name in dict.fromkeys([*declared, *others]) if reaches(getattr(node, name))]


def _declared(node: Any) -> list[str]:
    """Of alternatives, such as `probs` and `logits`, only the one that was given counts."""
    try:
        names = list(getattr(node, "arg_constraints", ()))
    except NotImplementedError:
        return []
    # torch stores the given one first, and any other when it is asked for.
    alternatives = [name for name in names if _is_lazy(node, name)]
    given = [name for name in vars(node) if name in alternatives][:1]
    wrapped = [inner for inner in vars(node).values() if is_distribution(inner)]
    if wrapped and not alternatives and {"probs", "logits"} <= set(names):
        alternatives, given = ["probs", "logits"], _declared(wrapped[0])
    return [name for name in names if name in given or (name not in alternatives and hasattr(node, name))]


def _is_lazy(node: Any, name: str) -> bool:
    return isinstance(getattr(type(node), name, None), lazy_property)


def _is_derived(node: Any, name: str) -> bool:
    return name in _DERIVED or _is_lazy(node, name)
