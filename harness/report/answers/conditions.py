"""Find what sets some cells of a lane apart from the others, such as training mode, a dtype, a rank or an argument.

A few samples differ in many ways at once, so to pick one trait that separates them would be a guess. A condition is
instead everything that the cells share and that some other cell lacks. It is given only if no other cell meets it.
"""

import ast
import functools
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from harness.report.answers.subjects import call_of, parameters, split_operator
from harness.results.records import CaseRecord, Cell
from harness.results.wording import listed

MOST_ARGUMENTS = 4  # beyond that, the call itself is easier to read
_MOST_AXES = 8
_DTYPE_SIGNS = {  # what in a case's source may give it an input of this dtype
    "float16": r"half",
    "float64": r"double",
    "int32": r"\.int\(",
    "int64": r"randint|arange|tensor\(|long",
    "bool": r"bool\(|\[True|\[False| [<>=]=? 0|==",
}
_TRAINS_BY_DEFAULT = re.compile(r"F\.dropout([123]d)?")


class Trait(NamedTuple):
    kind: Literal["training", "empty", "rank", "dtype", "variant", "argument", "opset"]
    value: str = ""


_USUAL = Trait("dtype", "float32")


class Traits(NamedTuple):
    """A sample's call shows all of its traits. A case's source leaves some open."""

    certain: frozenset[Trait]
    possible: frozenset[Trait]

    def without_rank(self) -> "Traits":
        return Traits(*(frozenset(trait for trait in part if trait.kind != "rank") for part in self))


def traits(cell: Cell, record: CaseRecord | None) -> Traits:
    if cell.swept:
        certain = possible = _of_sample(cell.case, cell.sample.call if cell.sample else "")
    else:
        call = call_of(cell, record)
        certain, possible = _of_case(cell.case, record.source if record else "", call.arguments if call else ())
    opset = {Trait("opset", str(cell.opset_requested))} if cell.opset_requested else set()
    return Traits(certain | opset, possible | opset)


def separating(own: Sequence[Traits], others: Sequence[Traits]) -> frozenset[Trait]:
    """Return the traits that all of `own` have and none of `others` may have in full, or nothing if there are none."""
    if not others:
        return frozenset()
    shared = frozenset.intersection(*(its.certain for its in own))
    shared -= frozenset.intersection(*(its.possible for its in others))
    for condition in (shared - {_USUAL}, shared):
        is_short = sum(trait.kind == "argument" for trait in condition) <= MOST_ARGUMENTS
        if is_short and not any(condition <= its.possible for its in others):
            return condition
    return frozenset()


def worded(condition: frozenset[Trait]) -> str:
    """Write a condition as in "in training mode, on 3-D float16 input, with `p=1.0`"."""

    def values(kind: str) -> list[str]:
        return sorted(trait.value for trait in condition if trait.kind == kind)

    parts = []
    if values("training"):
        parts.append("in training mode")
    if described := [*values("empty"), *values("rank"), *values("dtype")]:
        parts.append(f"on {' '.join(described)} input")
    arguments = values("argument")
    parts += [f"in the `{form}` form" for form in values("variant") if f"={form!r}" not in " ".join(arguments)]
    if arguments:
        parts.append("with " + listed([f"`{argument}`" for argument in arguments]))
    parts += [f"at opset {opset}" for opset in values("opset")]
    return ", ".join(parts)


@functools.lru_cache(maxsize=4096)
def _of_case(case: str, source: str, arguments: tuple[str, ...]) -> Traits:
    certain = {Trait("argument", argument) for argument in arguments}
    shapes = _shapes(source)
    ranks = {len(shape) for shape in shapes} if shapes else set(range(_MOST_AXES + 1))
    if len(ranks) == 1:
        certain.add(Trait("rank", f"{min(ranks)}-D"))
    text = f"{case} {source}"
    possible = {_USUAL, *certain, *(Trait("rank", f"{rank}-D") for rank in ranks)}
    possible.update(Trait("dtype", dtype) for dtype, sign in _DTYPE_SIGNS.items() if re.search(sign, text))
    possible.update(Trait("dtype", dtype) for dtype in re.findall(r"torch\.([a-z]+\d+)", source))
    possible.update(Trait("variant", word) for word in re.findall(r"[\w-]+", text))
    if any("0" in shape for shape in shapes):
        possible.add(Trait("empty", "empty"))
    if "train" in text:
        possible.add(Trait("training"))
    return Traits(frozenset(certain), frozenset(possible))


def _shapes(source: str) -> list[list[str]]:
    """Return the shapes of the tensors that a case draws, or none if its source does not spell all of them out."""
    drawn = re.findall(r"\b(randn|rand|ramp|randint|tensor)\(([^()]*)(.?)", source)
    if any(maker == "tensor" or "*" in sizes or end != ")" for maker, sizes, end in drawn):
        return []
    return [re.findall(r"[^,\s][^,]*", sizes)[2 if maker == "randint" else 0 :] for maker, sizes, _ in drawn]


@functools.lru_cache(maxsize=8192)
def _of_sample(case: str, call: str) -> frozenset[Trait]:
    name, variant = split_operator(case.partition("[")[0])
    found = set()
    if dtype := parameters(case).get("dtype"):
        found.add(Trait("dtype", dtype))
    if variant:
        found.add(Trait("variant", variant))
    if name.endswith("2d_aa"):  # the kernel that F.interpolate calls for this
        found.add(Trait("argument", "antialias=True"))
    if first := re.match(r"[^(]*\(\w+\[([\d, ]*)\]", call):
        sizes = re.findall(r"\d+", first[1])
        found.add(Trait("rank", f"{len(sizes)}-D"))
        if "0" in sizes:
            found.add(Trait("empty", "empty"))
    keywords = _keywords(call)
    if keywords is None:
        return frozenset(found)
    if keywords.pop("training", str(bool(_TRAINS_BY_DEFAULT.fullmatch(name)))) == "True":
        found.add(Trait("training"))
    for keyword, value in keywords.items():
        if value != "None":
            is_tensor = re.fullmatch(r"\w+\[.*\]", value)
            found.add(Trait("argument", keyword if is_tensor else f"{keyword}={value}"))
    return frozenset(found)


def _keywords(call: str) -> dict[str, str] | None:
    """Return a sample's keyword arguments, or None if its call cannot be read, as one that was cut short cannot."""
    source = "call(" + re.sub(r"(?<=\w)\[\]", "[()]", call.partition("(")[2])
    try:
        parsed = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError):
        return None
    if not isinstance(parsed, ast.Call):
        return None
    return {keyword.arg: ast.unparse(keyword.value) for keyword in parsed.keywords if keyword.arg}
