"""The proof that workers/shortcut.py changes no export, and the limits of where it is used."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from harness.engine import plan
from harness.engine.catalogue import Selection, catalogue_sources
from harness.engine.releases import open_release
from harness.engine.run import select_cases
from harness.engine.session import Session
from harness.engine.trial import Trial
from harness.environments.matrix import matrix
from harness.results.vocabulary import ExportType
from harness.settings import Settings

MARKED = [entry.version for entry in matrix().torch.values() if entry.shortcut]


def exports(session, release, case):
    trial, found = Trial(session, release, case), {}
    for setting in plan.export_settings(session.settings, release, case):
        done = trial.exported(setting)
        found[case.name, setting.opset] = (done.graph and done.graph.identity, done.finding, done.warnings)
    trial.close()
    return found


@pytest.mark.parametrize(
    ("version", "tags"),
    [(MARKED[-1], ("quick",)), *(pytest.param(each, (), marks=pytest.mark.history) for each in MARKED)],
    ids=lambda value: value if isinstance(value, str) else "-".join(value) or "all",
)
def test_graphs_errors_and_warnings_are_those_of_an_untouched_process(version, tags):
    settings, problems = Settings(exporters=("dynamo",), export_types=(ExportType.ONNX,), bulk=True), []
    with Session(settings) as session, ThreadPoolExecutor(1 if tags else settings.jobs) as threads:
        fast = open_release(session, version)
        cases = select_cases(session, fast, Selection(catalogue_sources(), tags=tags), problems)
        untouched, shortened = (
            {key: each for found in threads.map(exports, *zip(*work, strict=True)) for key, each in found.items()}
            for work in (
                [(session, release, case) for case in cases] for release in (replace(fast, shortcut=False), fast)
            )
        )
    assert fast.shortcut
    assert not problems
    assert any(graph for graph, _, _ in untouched.values())
    assert any(finding and finding.status.failed for _, finding, _ in untouched.values())
    assert {key: (each, shortened[key]) for key, each in untouched.items() if each != shortened[key]} == {}
