import shutil

import pytest

from harness.engine.run import select_cases
from harness.engine.trial import Trial
from harness.fixes.repair.jobs import RepairJobs
from harness.fixes.repair.pipeline import RepairRequest, repair
from harness.models.catalogue import Selection, catalogue_sources
from harness.models.export_options import ExportOptions
from harness.results.vocabulary import ExportType, Status
from harness.runner.releases import open_release
from harness.runner.session import Session
from harness.settings import Settings

RUNTIMES = ("ort", "tvm")


class Repairer:
    """The engine in this process, for tests that look at a repaired graph."""

    def __init__(self, session):
        self.session, self.jobs = session, RepairJobs(session)

    def trials(self, torch, selection=None):
        release, problems = open_release(self.session, torch), []
        cases = select_cases(self.session, release, selection or Selection(catalogue_sources()), problems)
        assert not problems
        return [Trial(self.session, release, case) for case in cases]

    def repair(self, path, runtimes=RUNTIMES, **request):
        return repair(self.jobs, RepairRequest(path=path, runtimes=runtimes, **request))

    def repair_export(self, trial, export_type="ONNX_ATEN", opset=None, exporter="torchscript", **request):
        """Repairs from the file alone, and then holds the result against the model, which the repair never saw."""
        exported = trial.exported(ExportOptions(exporter, ExportType(export_type), opset))
        assert exported.graph, exported.finding
        repaired = self.repair(exported.graph.path, **request)
        assert not repaired.graph.facts.aten_ops
        for runtime in request.get("runtimes", RUNTIMES):
            finding = trial.verify(repaired.graph, runtime).finding
            assert finding.status is Status.PASS, f"{trial.case.name} in {runtime}: {finding}"
        return exported.graph, repaired


@pytest.fixture(scope="module")
def repairer(shared_home, warm_workers):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(shared_home))
        with warm_workers.lent(), Session(Settings()) as session:
            yield Repairer(session)


@pytest.fixture(scope="session")
def with_onnx(python_of):
    """Runs Python where onnx is installed, and returns what it printed."""
    return lambda folder, *arguments: python_of("onnx", *arguments, cwd=folder)


@pytest.fixture(scope="module")
def files(new_project, with_onnx, pytestconfig):
    """A project whose folder `models` holds the files of tests/models/handmade.py."""
    project = new_project()
    models = project.folder / "models"
    models.mkdir()
    with_onnx(models, pytestconfig.rootpath / "tests/models/handmade.py")
    shutil.copy(models / "weights.bin", project.folder)
    (models / "link.bin").symlink_to("../weights.bin")
    return project
