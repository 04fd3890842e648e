"""The optional decorator of a model function. It is imported in every torch environment."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Mapping, NamedTuple, Sequence, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
ATTRIBUTE = "harness_marks"


class Marks(NamedTuple):
    variants: Sequence[Mapping[str, Any]] = ({},)
    opsets: Sequence[int] = ()
    rtol: float | None = None
    atol: float | None = None
    tags: Sequence[str] = ()
    since: str | None = None
    link: str | None = None


def case(
    params: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]] | None = None,
    *,
    opsets: Sequence[int] = (),
    rtol: float | None = None,
    atol: float | None = None,
    tags: Sequence[str] = (),
    since: str | None = None,
    link: str | None = None,
) -> Callable[[Function], Function]:
    """Describe a model function.

    params: its arguments, as a dict of lists (every combination) or a list of dicts (just those).
    opsets: run at these as well as at the exporter's default.
    rtol, atol: replace the automatic tolerance.
    tags: names that `--tag` selects by.
    since: the oldest torch that can run it in eager mode.
    link: the upstream report that it goes back to.
    """
    if callable(params):
        raise TypeError("write @harness.case(...) with parentheses")
    if isinstance(params, Mapping):
        text = [name for name, values in params.items() if isinstance(values, str)]
        if text:
            raise TypeError(f"the values of {text[0]!r} must be a list")
        variants: list[Mapping[str, Any]] = [dict(zip(params, row)) for row in itertools.product(*params.values())]
    else:
        variants = [{}] if params is None else list(params)
    if not variants:
        raise ValueError("params has no combination, so nothing would run")
    if not all(type(opset) is int and opset > 0 for opset in opsets):
        raise ValueError("opsets must be positive whole numbers")
    if not all(bound is None or 0 <= bound < float("inf") for bound in (rtol, atol)):
        raise ValueError("rtol and atol must be finite and not negative")
    if since is not None and not (isinstance(since, str) and all(part.isdigit() for part in since.split("."))):
        raise ValueError('since must be a version in quotes, such as "1.13"')
    marks = Marks(variants, tuple(opsets), rtol, atol, (tags,) if isinstance(tags, str) else tuple(tags), since, link)

    def mark(function: Function) -> Function:
        setattr(function, ATTRIBUTE, marks)
        return function

    return mark
