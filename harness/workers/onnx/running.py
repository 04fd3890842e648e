"""The job that runs a graph. What all runtimes share lives here, and each has a file in runtimes/."""

from __future__ import annotations

import functools
import os
import time
import zlib
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from harness.facts import Feed, File
from harness.facts.runs import NodePlacement, Repeated, Repeats, Run, Runs, RuntimeModule
from harness.workers import runtimes
from harness.workers.process import failures, jobs, processes, tensors

# y = Add(x, x) on two floats, at opset 9. It is given as bytes, since a runtime's environment need not have onnx.
CANARY = bytes.fromhex(
    "08043a3a0a0e0a01780a01781201792203416464120663616e6172795a0f0a0178120a"
    "0a08080112040a020802620f0a0179120a0a08080112040a02080242040a001009"
)


def warm(module: RuntimeModule) -> None:
    """The canary: a graph that any working runtime gets right."""
    path = os.path.join(jobs.folder(), "canary.onnx")
    with open(path, "wb") as stream:
        stream.write(CANARY)
    runtime, feeds = runtimes.imported(module.name), {"x": np.array([1, -2], np.float32)}

    if hasattr(runtime, "prepare"):
        runtime.prepare()

    def add() -> None:
        runner = runtime.load(path, feeds, **module.options)
        answer = [output.tolist() for output in flat(runner(feeds))]
        if answer != [[2, -4]]:
            raise RuntimeError(f"[1, -2] added to itself gave {answer}")
        _placement(runner)

    if getattr(runtime, "WARMS_UP", False) or not processes.CAN_FORK:
        add()
    else:
        jobs.value_of(jobs.isolated(add))


def device(module: RuntimeModule, machine: File) -> str:
    """Say what runs the graphs. The file has no identity, which keeps the answer out of the store."""
    return str(runtimes.imported(module.name).device(**module.options))


def run(
    module: RuntimeModule,
    graph: File,
    examples: Sequence[Mapping[str, Feed] | None],
    repeats: Repeats | None,
    carried: Mapping[str, int],
) -> Runs:
    """Return the outputs of each example, or how it failed. An example that does not fit the graph is None.

    After the first example, each input in `carried` is the output with that number of the run before.
    """
    runtime, loaded = runtimes.imported(module.name), {}
    runs: list[Run | None] = []
    outputs: list[Any] = []
    options = dict(module.options, threads=True) if repeats and repeats.threads else module.options
    for number, example in enumerate(examples):
        if example is None:
            runs.append(None)
            continue
        feeds = {name: tensors.read(tensor) for name, tensor in example.items()}
        feeds.update({name: outputs[at] for name, at in carried.items() if at < len(outputs)})
        shapes = tuple(getattr(feed, "shape", None) for feed in feeds.values()) if module.compiles else ()
        try:
            stage = "load"
            if shapes not in loaded:
                jobs.enter_stage(stage, about=str(number))
                loaded[shapes] = runtime.load(graph.path, feeds, **options)
            stage = "run"
            jobs.enter_stage(stage, about=str(number))
            outputs = list(flat(loaded[shapes](feeds)))
            repeated = _repeated(functools.partial(loaded[shapes], feeds), outputs, repeats) if repeats else None
        except Exception as error:
            failure = failures.observed_in_library(error)
            lacks, operator = (
                runtimes.lack_in(runtime, failures.text_of(failure)),
                getattr(runtime, "failing_operator", None),
            )
            runs.append(
                Run(
                    failure=runtimes.unwrapped(runtime, failure),
                    loaded=stage == "run",
                    lacks=lacks,
                    operator=operator(error) if operator else "",
                )
            )
            if not loaded or carried:
                break
        else:
            runs.append(Run(list(map(tensors.write, outputs)), repeated=repeated))
    ran = any(run and not run.failure for run in runs)
    return Runs(runs, _placement(next(iter(loaded.values()))) if ran else None)


def _repeated(run_again: Callable[[], Any], first: list[Any], repeats: Repeats) -> Repeated:
    """Keep the lowest and the highest that each element ever was, so that no rare answer hides among many."""
    first = [output.copy() for output in first]
    lowest, highest, deadline = first, first, time.monotonic() + repeats.seconds
    seen: list[set[Any]] = [{_checksum(output)} for output in first]
    answers, runs = {tuple(map(_checksum, first))}, 1
    while runs < repeats.fewest or (runs < repeats.most and time.monotonic() < deadline):
        outputs, runs = list(flat(run_again())), runs + 1
        checksums = tuple(map(_checksum, outputs))
        if checksums in answers:
            continue
        answers.add(checksums)
        for known, checksum in zip(seen, checksums):
            known.add(checksum)
        has_text = any(output.dtype.kind == "U" for output in outputs)
        if has_text or [output.shape for output in outputs] != [output.shape for output in first]:
            lowest = outputs
        elif [output.shape for output in lowest] == [output.shape for output in first]:
            lowest, highest = list(map(np.minimum, lowest, outputs)), list(map(np.maximum, highest, outputs))
    return Repeated(
        runs=runs,
        answers=len(answers),
        varied=[at for at, known in enumerate(seen) if len(known) > 1],
        lowest=list(map(tensors.write, lowest)),
        highest=list(map(tensors.write, highest)),
    )


def _checksum(array: Any) -> Any:
    return array.shape, zlib.crc32(array.tobytes())


def _placement(runner: Any) -> NodePlacement | None:
    return runner.placement() if hasattr(runner, "placement") else None


def flat(outputs: Any) -> Iterator[Any]:
    """A sequence counts as its members and an empty optional as nothing, as on eager's side."""
    for output in outputs:
        if isinstance(output, (list, tuple)):
            yield from flat(output)
        elif isinstance(output, dict):  # a map, which counts as its keys and its values
            yield from flat([np.array(sorted(output)), np.array([output[key] for key in sorted(output)])])
        elif output is not None:
            yield tensors.plain(output)
