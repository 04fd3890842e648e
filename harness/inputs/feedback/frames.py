"""What a stream is fed beside its state: the user's real inputs in their order, or else variations of one example."""

import contextlib
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from harness.facts import Feed
from harness.graphs import feeding
from harness.inputs.data.stream import Stream
from harness.judge.arrays import Array

FIRST_PASSAGE = 8  # steps
MOST_VARIED, MOST_REAL = 16, 1 << 14  # frames
MOST_VARIED_BYTES, MOST_REAL_BYTES = 32 << 20, 256 << 20
QUIET = 0.1  # the gain of every second passage, in which a level or a peak has to fall


def passage_ends(steps: int) -> list[int]:
    """A short remainder is part of the last passage."""
    doubled = (FIRST_PASSAGE << times for times in range(steps.bit_length()))
    return [*(end for end in doubled if end * 5 <= steps * 4), steps]


def varied(example: Sequence[Feed], constant: Collection[int], scratch: Path, gain: float = 1) -> list[list[Feed]]:
    """Roll each input along all axes but the batch. A gain moves floats towards 0, within the example's range."""
    moving = [at for at, feed in enumerate(example) if at not in constant and Array.fed(feed).size > 0]
    size = sum(Path(example[at].path).stat().st_size for at in moving)
    frames = [list(example) for _ in range(max(1, min(MOST_VARIED, MOST_VARIED_BYTES // max(1, size))))]
    for at in moving:
        feed, stored = example[at], Array.fed(example[at])
        if not (stored.is_float or "int" in feed.dtype):
            continue
        array = stored.whole()
        finite = array[np.isfinite(array)]
        if stored.is_float and finite.size and not np.isin(finite, (0, 1)).all():  # which would be a mask
            rest = np.clip(0, finite.min(), finite.max())
            array = rest + gain * (array - rest)
        axes = tuple(range(min(1, len(feed.shape) - 1), len(feed.shape))) if feed.shape else ()
        for number, frame in enumerate(frames):
            rolled = np.roll(array, number, axes) if axes else np.asarray(array)
            frame[at] = Feed(feed.dtype, feed.shape, feeding.in_dtype(rolled, stored.dtype, scratch).path)
    return frames


def real(stream: Stream, state: Collection[int], scratch: Path) -> list[list[Feed]]:
    """Copy the leading inputs that have the first one's shapes. Only the first one's state is kept."""
    frames, size = list[list[Feed]](), 0
    with contextlib.closing(stream.chunks()) as chunks:
        for feeds in (feeds for chunk in chunks for feeds in chunk.batch.feeds):
            if len(frames) == MOST_REAL or size > MOST_REAL_BYTES:
                break
            if frames and [feed.shape for feed in feeds] != [feed.shape for feed in frames[0]]:
                continue
            frames.append(
                [frames[0][at] if frames and at in state else kept(feed, scratch) for at, feed in enumerate(feeds)]
            )
            size += sum(Path(feed.path).stat().st_size for at, feed in enumerate(feeds) if at not in state)
    return frames


def kept(feed: Feed, scratch: Path) -> Feed:
    return Feed(feed.dtype, feed.shape, str(shutil.copyfile(feed.path, scratch / Path(feed.path).name)))


def in_type_of(wanted: Feed, fed: Feed, scratch: Path) -> Feed:
    """Return what a graph was fed as its reference takes it."""
    if fed.dtype == wanted.dtype:
        return fed
    if "complex" in wanted.dtype:
        return Feed(wanted.dtype, fed.shape[:-1], fed.path)
    return feeding.in_dtype(Array.fed(fed).whole(), wanted.dtype, scratch)
