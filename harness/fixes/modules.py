"""The source that swaps a model's modules for their equivalents, before the export call."""

import ast
import functools
from collections.abc import Sequence

from msgspec import Struct

from harness.results.wording import listed
from harness.runner.worker import WORKERS

_SWAP = """\
def swapped(module):
    for equivalent in [{classes}]:
        if equivalent.replaces(module):
            return equivalent(module)
    for name, child in module._modules.items():
        if child is not None:
            setattr(module, name, swapped(child))
    return module


model = swapped(model).eval()
"""


class Swap(Struct, frozen=True):
    summary: str
    source: str


class _EquivalentModule(Struct, frozen=True):
    advice: str
    name: str
    source: str


def swaps(files: Sequence[str]) -> list[Swap]:
    """Each equivalent alone, and then all together."""
    groups = [[file] for file in files] + ([list(files)] if len(files) > 1 else [])
    return [_swap([_read(file) for file in group]) for group in groups]


def _swap(equivalents: Sequence[_EquivalentModule]) -> Swap:
    swap = _SWAP.format(classes=", ".join(each.name for each in equivalents))
    advice = listed([each.advice for each in equivalents])
    return Swap(f"write {advice}", "\n\n".join([*(each.source for each in equivalents), swap]))


@functools.cache
def _read(file: str) -> _EquivalentModule:
    text = (WORKERS / "fixes" / "modules" / f"{file}.py").read_text(encoding="utf-8")
    tree = ast.parse(text)
    (definition,) = (each for each in tree.body if isinstance(each, ast.ClassDef))
    source = "".join(text.splitlines(keepends=True)[definition.lineno - 1 :])
    return _EquivalentModule(ast.get_docstring(tree) or "", definition.name, source)
