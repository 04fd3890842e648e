"""Choosing the real inputs that a static quantisation is calibrated on."""

import contextlib
import dataclasses
import random
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.engine.trial import Trial
from harness.facts import Feed

MOST_INPUTS = 64


def sample(trial: Trial) -> Mapping[str, Sequence[Feed]]:
    """Return some real inputs by their names: at most half, from all over a data set that may be sorted."""
    stream = trial.source.real_inputs(trial.reference)
    if stream is None:
        return {}
    chance, count, kept = random.Random(0), 0, list[tuple[str, Sequence[Feed]]]()
    folder = Path(tempfile.mkdtemp(dir=trial.scratch))
    with contextlib.closing(stream.chunks()) as chunks:
        for chunk in chunks:
            for answered, feeds in zip(chunk.inputs, chunk.batch.feeds, strict=True):
                count += 1
                place = len(kept) if len(kept) < MOST_INPUTS else chance.randrange(count)
                if place < MOST_INPUTS:  # a chunk's files may be gone once the next is read
                    copies = [dataclasses.replace(feed, path=str(shutil.copy(feed.path, folder))) for feed in feeds]
                    kept[place : place + 1] = [(answered.name, copies)]
    return dict(chance.sample(kept, min(len(kept), count // 2)))
