"""Finding the passes of ONNX Runtime's optimizer that break a right graph."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from harness.diagnose.blame import OPTIMIZED
from harness.engine.trial import Trial
from harness.graphs.running import runtime_role
from harness.models.export_options import ExportOptions
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers
from harness.verify.verify import verify

T = TypeVar("T")


def faulty_passes(trial: Trial, options: ExportOptions, suspects: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the fewest passes without which the graph is right, or none if no passes can be found.

    If going without the `suspects` is enough, no others are tried.
    """
    graph = trial.exported(options).graph
    assert graph is not None
    batch = trial.failing_batch(options, OPTIMIZED)

    def is_right(disabled: Sequence[str]) -> bool:
        finding = verify(trial.session, replace(graph, disabled=tuple(disabled)), batch, OPTIMIZED).finding
        return finding.status is Status.PASS or (finding.status is Status.INCONCLUSIVE and not finding.difference)

    if suspects and is_right(suspects):
        return tuple(fewest(suspects, is_right))
    # Once a pass is disabled, another may take its place, so the passes that then apply are listed too.
    names: Sequence[str] = ()
    while True:
        listing = call(workers.fixes.optimizers.passes, graph.file, names)
        applied = trial.session.job(runtime_role(trial.session, OPTIMIZED), listing).value or ()
        if set(applied) <= set(names):
            return ()
        names = tuple(dict.fromkeys((*names, *applied)))
        if is_right(names):
            return tuple(fewest(names, is_right))


def fewest(items: Sequence[T], suffice: Callable[[Sequence[T]], bool], kept: Sequence[T] = ()) -> list[T]:
    """Halve some items that `suffice` together with those that are `kept`, down to some of which none can be spared."""
    if len(items) <= 1:
        return list(items)
    first, second = items[: len(items) // 2], items[len(items) // 2 :]
    for half in (first, second):
        if suffice([*kept, *half]):
            return fewest(half, suffice, kept)
    needed = fewest(first, suffice, [*kept, *second])
    return [*needed, *fewest(second, suffice, [*kept, *needed])]
