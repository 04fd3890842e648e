"""The committed results of the whole matrix."""

import collections
import lzma
import re
from pathlib import Path

from harness.engine.run import select_cases
from harness.environments.matrix import matrix
from harness.expectations.review import Expectations
from harness.models.catalogue import Selection, catalogue_sources
from harness.report.findings import MAIN_RUNTIMES
from harness.report.summary import summary
from harness.results.vocabulary import ExportType, Party, Status
from harness.runner.releases import open_release
from harness.runner.session import Session
from harness.settings import Settings

ROOT = Path(__file__).parent.parent.parent
NEWEST = matrix().versions[-1]


def plain_failures(published):
    main = (cell for cell in published.cells if cell.runtime in MAIN_RUNTIMES and cell.export_type is ExportType.ONNX)
    return [cell for cell in main if cell.status.failed]


def test_every_release_is_there_and_as_expected(published, monkeypatch):
    monkeypatch.chdir(ROOT)
    sources = (
        *catalogue_sources(),
        *(
            one
            for name in ("_architectures", "_findings", "_quantised")
            for one in catalogue_sources(Path("cases", name))
        ),
    )
    expectations = Expectations(sources, "linux-x86_64")
    cells = [cell for cell in published.cells if not cell.swept]
    assert {cell.torch for cell in cells} >= set(matrix().versions)
    assert [cell.key for cell in cells if cell.status == "harness_error" or expectations.review(cell)[1]] == []
    assert published.problems == ()


def test_every_case_of_the_catalogue_met_every_release_and_runtime(published, project):
    with project.entered(), Session(Settings()) as session:
        listed = select_cases(session, open_release(session, "1.12.0"), Selection(catalogue_sources()), [])
    met = collections.defaultdict(set)
    for cell in published.cells:
        if not cell.variant and cell.opset_requested is None:
            met[cell.torch, cell.exporter, cell.export_type, cell.runtime].add(cell.case_key)
    wanted = [
        (torch, exporter, export_type, runtime)
        for torch in matrix().versions
        for exporter in next(one for one in published.environments.values() if one.torch == torch).exporters
        for export_type in ([ExportType.ONNX] if exporter == "dynamo_export" else ExportType)
        for runtime in MAIN_RUNTIMES
        if export_type is not ExportType.ONNX_FALLTHROUGH or torch != "1.2.0"
    ]
    others = {
        "openvino",
        "opencv",
        "reference",
        "ort-web",
        "ort:webgpu",
        "ort-arm64",
        *(key[3] for key in met if key[3].startswith("ort@")),
    }
    wanted += [(NEWEST, "dynamo", ExportType.ONNX, runtime) for runtime in others]
    assert len(others) > 20
    cases = {case.key for case in listed}
    assert {setting: len(cases - met[setting]) for setting in wanted if cases - met[setting]} == {}


def test_the_sweep_accounts_for_every_operator_and_every_wrong_answer(published):
    swept = [cell for cell in published.cells if cell.swept]
    assert len({cell.function for cell in swept if cell.status.counts}) >= 600
    assert [cell.key for cell in swept if cell.status == "harness_error" or not (cell.works or cell.detail)] == []
    assert [cell.key for cell in swept if cell.status is Status.MISMATCH and not (cell.blame and cell.known)] == []


def test_failures_have_a_party_and_the_newest_wrong_answers_a_workaround(published):
    failed = plain_failures(published)
    wrong = [cell for cell in failed if cell.status is Status.MISMATCH and cell.torch == NEWEST]
    assert sum(bool(cell.blame) and cell.blame.party is not Party.UNKNOWN for cell in failed) >= 0.9 * len(failed)
    assert sum(bool(cell.workarounds) for cell in wrong) >= 0.7 * len(wrong)


def test_nine_in_ten_of_the_newest_wrong_answers_have_a_party_in_whatever_runtime(published):
    wrong = [cell for cell in published.cells if cell.status is Status.MISMATCH and cell.torch == NEWEST]
    assert len({cell.runtime for cell in wrong}) > 20
    assert sum(bool(cell.blame) and cell.blame.party is not Party.UNKNOWN for cell in wrong) >= 0.9 * len(wrong)


def test_no_file_holds_a_path_of_the_machine_that_made_it_or_an_error_of_its_set_up():
    foreign = re.compile(r"(?<![\w.>])/(?:tmp|home|root|work|Users|var/folders)/\S*|ModuleNotFoundError[^\"]*")
    files = sorted(ROOT.glob("reports/published/*/results.json.xz"))
    found = {file.parent.name: foreign.findall(lzma.decompress(file.read_bytes()).decode())[:3] for file in files}
    assert len(found) > len(matrix().versions)
    assert {name: its for name, its in found.items() if its} == {}


def test_the_summary_is_that_of_the_results(published):
    assert (ROOT / "reports" / "published" / "summary.md").read_text(encoding="utf-8") == summary(published)
