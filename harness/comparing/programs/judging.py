"""Holding a file, or a second recording, to some recorded answers by the usual rule of `compare`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from harness.comparing import comparisons
from harness.comparing.comparisons import Comparison
from harness.comparing.programs.matching import Pair
from harness.comparing.programs.program import RecordedCall
from harness.comparing.programs.values import Values, values
from harness.comparing.sides import Compared
from harness.facts import STRING, Feed
from harness.graphs.feeding import in_dtype, saved
from harness.programs.recording import Tensors, write_calls
from harness.runner.session import Session


def against_file(session: Session, calls: Sequence[Tensors], file: Compared, shown: str) -> Comparison:
    """The calls have the file's own names. Its other outputs are not looked at."""
    recording = _written(session, calls, shown)
    return comparisons.of_recording(session, recording, file, {}, calls[0].outputs)


def of_pairs(session: Session, pairs: Sequence[Pair], file: Compared | None, shown: str) -> Comparison:
    """Hold the second calls to the outputs of the first, which also give each input that is the same on both sides.

    Rows of one batch are put back into it.
    """
    batches: dict[int, list[Pair]] = {}
    for pair in pairs:
        batches.setdefault(pair.second.number, []).append(pair)
    calls = [_expected(session, rows) for rows in batches.values()]
    if file:
        return against_file(session, calls, file, shown)
    numbered = [{"call": saved(np.array(number), session.store.scratch)} for number in batches]
    made = [rows[0].second.whole or rows[0].second for rows in batches.values()]
    expected = [Tensors(number, call.outputs) for number, call in zip(numbered, calls, strict=True)]
    actual = [
        Tensors(call.inputs, {name: its.outputs[name] for name in call.outputs})
        for call, its in zip(expected, made, strict=True)
    ]
    return comparisons.of_recordings(session, _written(session, expected, shown), _written(session, actual, shown))


def as_dtype(session: Session, array: Values, dtype: str) -> Feed:
    if dtype == STRING:
        return saved(array, session.store.scratch, STRING)
    is_rounded = array.dtype.kind == "f" and "int" in dtype
    return in_dtype(np.rint(array) if is_rounded else array, dtype, session.store.scratch)


def same_inputs(pair: Pair) -> dict[str, Values]:
    """Return the first call's inputs that the second has too, under the second's names."""
    return {
        match.theirs: values(pair.first.inputs[match.ours]).reshape(pair.second.inputs[match.theirs].shape)
        for match in pair.inputs
        if match.is_same
    }


def _expected(session: Session, rows: Sequence[Pair]) -> Tensors:
    def filled(feeds: Mapping[str, Feed], given: Sequence[Mapping[str, Values]]) -> dict[str, Feed]:
        return {
            name: _put(session, feed, parts)
            for name, feed in feeds.items()
            if (parts := [(pair.second, one[name]) for pair, one in zip(rows, given, strict=True) if name in one])
        }

    made = rows[0].second.whole or rows[0].second
    inputs = filled(made.inputs, [same_inputs(pair) for pair in rows])
    return Tensors({**made.inputs, **inputs}, filled(made.outputs, [pair.expected() for pair in rows]))


def _put(session: Session, feed: Feed, parts: Sequence[tuple[RecordedCall, Values]]) -> Feed:
    array = values(feed)
    if parts[0][0].whole is None or array.size <= 1:
        return as_dtype(session, parts[0][1], feed.dtype)
    array = array.astype(np.result_type(array, *(part for _, part in parts)))
    for made, part in parts:
        array[made.row] = part.reshape(array.shape[1:])
    return as_dtype(session, array, feed.dtype)


def _written(session: Session, calls: Sequence[Tensors], shown: str) -> Compared:
    folder = Path(tempfile.mkdtemp(dir=session.store.scratch))
    write_calls(session, calls, folder)
    return Compared(folder, shown)
