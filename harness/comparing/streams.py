"""Two files as a stream, each on its own state."""

import contextlib
import dataclasses
import tempfile
from pathlib import Path

from harness.comparing.comparisons import Comparison
from harness.errors import UsageError
from harness.facts import Feed
from harness.facts.probes import Axis
from harness.graphs.running import run_on_own_state
from harness.inputs.feedback.evidence import Streaming
from harness.inputs.feedback.frames import kept
from harness.inputs.feedback.recurrence import Recurrence
from harness.inputs.feedback.unstepped import Unstepped
from harness.inputs.inputs import Inputs
from harness.inputs.probes.bounds import resolved
from harness.references.reference import Batch
from harness.references.state import Names, refuse_misfits, told_pairs, unknown_state
from harness.runner.session import Session

MOST_EXAMPLES = 8


def streaming(session: Session, comparison: Comparison, title: str) -> list[Inputs]:
    """A file does not say which of its outputs are state, so only --state does. Others are pointed out."""
    reference, paired, settings = comparison.reference, comparison.paired, session.settings
    if reference is None or paired is None or settings.steps == 0:
        return []
    if not comparison.output_names and settings.state:
        raise UsageError(f"--state: {title} returns a sequence, and `compare` can only feed back tensors")
    names = Names(comparison.input_names, comparison.output_names, paired.other_names)
    told = told_pairs(session, names)
    if problems := unknown_state(session):
        raise UsageError(problems[0])
    if not names.outputs or not (told or settings.steps or len(names.inputs) > 1):
        return []
    scratch = Path(tempfile.mkdtemp(dir=session.store.scratch))
    examples = _first_inputs(comparison, scratch)
    refuse_misfits(told, names, examples.calls[:1])
    places = [reference.facts.outputs.index(name) for name in names.outputs]
    dynamic = [
        Axis(at, axis)
        for at, (wanted, first) in enumerate(zip(reference.facts.inputs, examples.feeds[0], strict=True))
        for axis in range(len(first.shape))
        if wanted.shape is None or wanted.shape[axis : axis + 1] == (None,)
    ]
    recurrence = Recurrence(
        session=session,
        title=title,
        names=names,
        examples=examples,
        carried=told,
        told=told,
        dynamic=dynamic,
        bounds=resolved(settings.bounds, examples.reference.inputs or (), examples.calls[0]),
        real_inputs=comparison.stream if settings.inputs else None,
        run=lambda plans: run_on_own_state(session, reference, "ort", places, plans, scratch, is_reference=True),
        scratch=scratch,
    )
    return [Streaming(recurrence), Unstepped(recurrence)]


def _first_inputs(comparison: Comparison, scratch: Path) -> Batch:
    """Copy them, since a chunk's files do not last."""
    with contextlib.closing(comparison.stream.chunks()) as chunks:
        chunk = next(chunks)
        calls = [dataclasses.replace(one.call, is_probe=False) for one in chunk.inputs[:MOST_EXAMPLES]]
        for tensor in {tensor for call in calls for tensor in (*call.inputs, *call.outputs)}:
            kept(Feed.of(tensor, chunk.folder), scratch)
        return Batch.of(chunk.batch.reference, calls, scratch)
