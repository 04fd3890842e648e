"""The share of planted faults that the harness catches, beside `allclose`: python benchmarks/faults.py [TORCH]

Faults are planted in each graph of the catalogue that passes in ONNX Runtime. A faulty graph counts if it runs, and
gives outputs of the same shapes whose bits are not those of the sound graph. Both judges see the same outputs.
"""

import collections
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from harness.engine.run import select_cases
from harness.engine.trial import Trial
from harness.environments.matrix import matrix
from harness.files import file_digest
from harness.graphs.file import READER, GraphFile, read_graph
from harness.models.catalogue import Selection, catalogue_sources
from harness.models.export_options import ExportOptions
from harness.results.vocabulary import Status
from harness.runner.releases import open_release
from harness.runner.session import Session
from harness.settings import bulk_defaults
from harness.verify.verification import Verification

OPTIONS, RUNTIME = ExportOptions("torchscript"), "ort"
TOLERANCES = {"rtol=1e-3, atol=1e-5": (1e-3, 1e-5), "rtol=1e-5, atol=1e-8": (1e-5, 1e-8)}
ROWS = {
    "weight": "one weight off by 1%",
    "attribute": "a wrong attribute",
    "node": "a dropped node",
    "sound": "no fault (false alarms)",
}


def alarms(trial: Trial, verified: Verification) -> list[bool]:
    """Whether the harness says mismatch, whether it says inconclusive, and whether each `allclose` objects."""
    pairs = [
        (got.read(0, got.size), wanted.read(0, wanted.size))
        for result, answer in zip(verified.results, trial.examples.answers, strict=True)
        for got, wanted in zip(result.outputs, answer.outputs, strict=True)
    ]
    close = [all(np.allclose(*pair, *bounds, equal_nan=True) for pair in pairs) for bounds in TOLERANCES.values()]
    status = verified.finding.status
    return [status is Status.MISMATCH, status is Status.INCONCLUSIVE, *(not each for each in close)]


def judged(trial: Trial, folder: Path) -> Iterator[tuple[str, list[bool]]]:
    def outputs(verified: Verification, fact: str) -> list[object]:
        return [[getattr(output, fact) for output in result.outputs or ()] for result in verified.results]

    sound = trial.verified(OPTIONS, RUNTIME)
    yield "sound", alarms(trial, sound)
    for path in sorted(folder.iterdir()):
        faulty = trial.verify(GraphFile(path, read_graph(trial.session, path, file_digest(path)).value, {}), RUNTIME)
        if all(outputs(faulty, fact) == outputs(sound, fact) for fact in ("shape", "dtype")):
            names = [[[file.name for file in run] for run in outputs(side, "path")] for side in (faulty, sound)]
            if names[0] != names[1]:
                yield path.stem.partition("-")[0], alarms(trial, faulty)


def main(torch: str = "latest") -> None:
    with Session(bulk_defaults()) as session, ThreadPoolExecutor(session.settings.jobs) as threads:
        release = open_release(session, matrix().releases([torch])[0])
        trials = [
            Trial(session, release, case) for case in select_cases(session, release, Selection(catalogue_sources()), [])
        ]
        statuses = threads.map(lambda trial: trial.verified(OPTIONS, RUNTIME).finding.status, trials)
        folders = {
            trial: Path(tempfile.mkdtemp(dir=trial.scratch))
            for trial, status in zip(trials, statuses, strict=True)
            if status is Status.PASS
        }
        arguments = [path for trial, folder in folders.items() for path in (trial.exported(OPTIONS).graph.path, folder)]
        subprocess.run(
            [session.constant(READER).python, Path(__file__).with_name("plant_faults.py"), *arguments], check=True
        )
        by_kind = collections.defaultdict(list)
        for results in threads.map(lambda pair: list(judged(*pair)), folders.items()):
            for kind, found in results:
                by_kind[kind].append(found)
    columns = ["graphs", "`mismatch`", "`inconclusive`", *(f"`allclose({text})`" for text in TOLERANCES)]
    print(f"| fault | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for kind, title in ROWS.items():
        print(
            f"| {title} | {len(by_kind[kind])} | {' | '.join(f'{share:.1%}' for share in np.mean(by_kind[kind], 0))} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
