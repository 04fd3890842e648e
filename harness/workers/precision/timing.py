"""The job that times graphs in ONNX Runtime on this processor, with its default threads."""

from __future__ import annotations

import statistics
import time
from typing import Mapping, Sequence

from harness.facts import Feed, File
from harness.workers.process import tensors
from harness.workers.runtimes import ort

FEWEST_RUNS, MOST_RUNS, SECONDS = 3, 200, 0.5


def seconds(files: Sequence[File], feeds: Mapping[str, Feed]) -> Sequence[float]:
    """Return the median time of a run of each. One at a time is loaded, since idle threads spin."""
    arrays, medians = {name: tensors.read(feed) for name, feed in feeds.items()}, []
    for file in files:
        run = ort.load(file.path, arrays, threads=True)
        run(arrays)
        times: list[float] = []
        while len(times) < FEWEST_RUNS or (len(times) < MOST_RUNS and sum(times) < SECONDS):
            start = time.perf_counter()
            run(arrays)
            times.append(time.perf_counter() - start)
        medians.append(statistics.median(times))
        del run
    return medians
