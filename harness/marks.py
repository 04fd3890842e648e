"""The optional decorator of a model function. It is imported in every torch environment."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Mapping, NamedTuple, Sequence, TypeVar

from harness.facts import NamedBound

Function = TypeVar("Function", bound=Callable[..., Any])
ATTRIBUTE = "harness_marks"
MOST_CASES = 20_000  # of one function, and of one file


class Marks(NamedTuple):
    variants: Sequence[Mapping[str, Any]] = ({},)
    opsets: Sequence[int] = ()
    rtol: float | None = None
    atol: float | None = None
    tags: Sequence[str] = ()
    since: str | None = None
    link: str | None = None
    auto_axes: bool = False
    bounds: Sequence[NamedBound] = ()


class _Combinations(Sequence[Mapping[str, Any]]):
    """Every combination of some parameters, the last varying fastest. Each is made only when it is asked for."""

    def __init__(self, params: Mapping[str, Sequence[Any]]) -> None:
        self._params = {name: list(itertools.islice(values, MOST_CASES + 1)) for name, values in params.items()}
        self._count = 1
        for values in self._params.values():
            self._count = min(self._count * len(values), MOST_CASES + 1)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        rest, chosen = range(self._count)[index], {}
        for name, values in reversed(list(self._params.items())):
            rest, position = divmod(rest, len(values))
            chosen[name] = values[position]
        return {name: chosen[name] for name in self._params}


def case(
    params: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]] | None = None,
    *,
    opsets: Sequence[int] = (),
    rtol: float | None = None,
    atol: float | None = None,
    tags: Sequence[str] = (),
    since: str | None = None,
    link: str | None = None,
    auto_axes: bool = False,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
) -> Callable[[Function], Function]:
    """Describe a model function.

    params: its arguments, as a dict of lists (every combination) or a list of dicts (just those).
    opsets: run at these as well as at the exporter's default.
    rtol, atol: replace the usual rule.
    tags: names that `--tag` selects by.
    since: the oldest torch that can run it in eager mode.
    link: the upstream report that it goes back to.
    auto_axes: declare dynamo's dynamic axes with `Dim.AUTO`, which lets it freeze them, and not by name.
    bounds: the lowest and highest that probes may use, for an input's values ("x") or an axis's size ("x.1").
    """
    if callable(params):
        raise TypeError("write @harness.case(...) with parentheses")
    if isinstance(params, Mapping):
        text = [name for name, values in params.items() if isinstance(values, str)]
        if text:
            raise TypeError(f"the values of {text[0]!r} must be a list")
        variants: Sequence[Mapping[str, Any]] = _Combinations(params)
    else:
        variants = [{}] if params is None else list(itertools.islice(params, MOST_CASES + 1))
    if len(variants) > MOST_CASES:
        raise ValueError(f"params has more combinations than the limit of {MOST_CASES:,}")
    if not variants:
        raise ValueError("params has no combination, so nothing would run")
    if not all(type(opset) is int and opset > 0 for opset in opsets):
        raise ValueError("opsets must be positive whole numbers")
    if not all(bound is None or 0 <= bound < float("inf") for bound in (rtol, atol)):
        raise ValueError("rtol and atol must be finite and not negative")
    if since is not None and not (isinstance(since, str) and all(part.isdigit() for part in since.split("."))):
        raise ValueError('since must be a version in quotes, such as "1.13"')
    tags = (tags,) if isinstance(tags, str) else tuple(tags)
    marks = Marks(variants, tuple(opsets), rtol, atol, tags, since, link, bool(auto_axes), named_bounds(bounds or {}))

    def mark(function: Function) -> Function:
        setattr(function, ATTRIBUTE, marks)
        return function

    return mark


def named_bounds(bounds: Mapping[str, Any]) -> tuple[NamedBound, ...]:
    """Raise ValueError unless each is a pair of numbers in order. None or an infinity leaves an end open."""
    found = []
    for name, ends in bounds.items():
        is_pair = isinstance(name, str) and isinstance(ends, (tuple, list)) and len(ends) == 2
        if not is_pair or not all(end is None or (type(end) in (int, float) and end == end) for end in ends):
            raise ValueError(f"the bound on {name} must be two numbers, the lowest and the highest")
        low, high = (None if end is None or abs(end) == float("inf") else end for end in ends)
        if low is not None and high is not None and low > high:
            raise ValueError(f"the bound on {name} has its lowest above its highest")
        found += [NamedBound(name, low, high)] if (low, high) != (None, None) else []
    return tuple(found)
