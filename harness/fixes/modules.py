"""The source that swaps a model's modules for their equivalents, before the export call."""

import ast
import functools
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.fixes.fix import Failing, Fix, Obstacle, Solution
from harness.results.wording import listed
from harness.results.workaround import Remedy
from harness.runner.calls import call, workers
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


class OtherModules:
    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        return not helped and failing.obstacle is Obstacle.OTHER

    def solve(self, failing: Failing) -> Sequence[Solution]:
        matching = call(workers.fixes.modules.matching.find, failing.trial.function)
        matched = failing.once("modules", lambda: failing.trial.job(matching))
        if matched.value is None:
            failing.unsearched.append(f"could not list the model's modules: {matched.detail}")
        for swap in swaps(matched.value or ()):
            options = replace(failing.plain, prelude=swap.source)
            if proven := failing.prove(options, failing.describe(options, swap.summary)):
                return [Solution.of(Remedy.MODULE, proven)]
        return []


def swaps(files: Sequence[str]) -> list[Swap]:
    """Each equivalent alone, and then all together."""
    groups = [[file] for file in files] + ([list(files)] if len(files) > 1 else [])
    return [_swap([_read(file) for file in group]) for group in groups]


def _swap(equivalents: Sequence[_EquivalentModule]) -> Swap:
    swap = _SWAP.format(classes=", ".join(equivalent.name for equivalent in equivalents))
    advice = listed([equivalent.advice for equivalent in equivalents])
    return Swap(f"write {advice}", "\n\n".join([*(equivalent.source for equivalent in equivalents), swap]))


@functools.cache
def _read(file: str) -> _EquivalentModule:
    text = (WORKERS / "fixes" / "modules" / f"{file}.py").read_text(encoding="utf-8")
    tree = ast.parse(text)
    (definition,) = (node for node in tree.body if isinstance(node, ast.ClassDef))
    source = "".join(text.splitlines(keepends=True)[definition.lineno - 1 :])
    return _EquivalentModule(ast.get_docstring(tree) or "", definition.name, source)
