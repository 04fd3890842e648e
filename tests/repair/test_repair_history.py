"""Files of old releases, the whole catalogue and a real network."""

import collections
import enum

import numpy as np
import pytest

from harness.environments.matrix import matrix
from harness.facts import File
from harness.fixes.repair.errors import NoRepairError
from harness.fixes.repair.proof import by_name
from harness.graphs.feeding import bind
from harness.judge.arrays import arrays
from harness.judge.compare import compare
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.models.catalogue import Selection, catalogue_sources, select_targets
from harness.models.export_options import ExportOptions
from harness.references.file import FileReference
from harness.references.reference import Batch
from harness.results.vocabulary import ExportType, Mode, Status
from harness.runner.calls import call, workers
from harness.verify.verify import verify

pytestmark = pytest.mark.history
NEWEST = matrix().versions[-1]
FOUNDING = (
    *("maxpool_net", "group_norm_64_channels", "embedding_bag_10x3", "embedding_bag_32x2", "global_amax3d"),
    *("adaptive_max_pool*d[size=1]", "adaptive_avg_pool3d[size=1]"),
)


def catalogue(*patterns):
    return Selection(catalogue_sources(), patterns)


class RepairResult(enum.Enum):
    REPAIRED = "equal to the model"
    FAITHFUL = "equal to a file that differs from the model"
    REFUSED = "refused"
    WRONG = "wrong"


def result_of(repairer, trial, original, runtimes, folder):
    """With a line for each thing that is less than perfect."""
    try:
        repaired = repairer.repair(original.path, runtimes, identity=original.identity)
    except NoRepairError as error:
        return RepairResult.REFUSED, error.args
    assert not repaired.graph.facts.aten_ops
    findings = {runtime: trial.verify(repaired.graph, runtime).finding for runtime in runtimes}
    failed = [f"{runtime}: {each}" for runtime, each in findings.items() if each.status is not Status.PASS]
    if not failed:
        return RepairResult.REPAIRED, [
            f"{each.what} -> {each.into}" for each in repaired.changes if ", but " in each.into
        ]
    answers = answers_if_exported_wrongly(repairer, trial, original, folder)
    if answers and all(
        verify(repairer.session, repaired.graph, answers, each).finding.status is Status.PASS for each in runtimes
    ):
        return RepairResult.FAITHFUL, failed[:1]
    return RepairResult.WRONG, failed


def answers_if_exported_wrongly(repairer, trial, original, folder):
    """What torch computes from the original file on the case's examples, if that already differs from eager."""
    # Our reading of the file could be what differs, so the plain export must fail too, which we have no part in.
    if trial.cell(ExportOptions("torchscript"), "ort").status is not Status.MISMATCH:
        return None
    examples = bind(original, trial.reference.inputs, trial.examples.feeds, folder).examples
    inputs = [str(folder / f"{at}.npz") for at in range(len(examples))]
    for path, feeds in zip(inputs, examples, strict=True):
        np.savez(path, **{name: np.fromfile(each.path, each.dtype).reshape(each.shape) for name, each in feeds.items()})
    surveyed = repairer.jobs.run(call(workers.fixes.repair.survey.survey, original.file, list(map(File, inputs))))
    answers = surveyed.value.examples[: len(inputs)]
    pairs = zip(trial.examples.answers, answers, strict=True)
    findings = [each for right, found in pairs for each in compare(right, arrays(found.outputs, surveyed.folder))]
    if all(each.status is not Status.MISMATCH for each in findings):
        return None

    def measure(feeds, noise, scratch):
        return repairer.jobs.run(
            call(workers.fixes.repair.noise.of_graph, original.file, by_name(original, feeds), noise)
        )

    return Batch.of(FileReference(measure), answers, surveyed.folder)


@pytest.mark.parametrize("torch", ["1.11.0", "1.13.1", NEWEST])
def test_the_founding_models_repair_from_onnx_aten(repairer, torch):
    trials = repairer.trials(torch, catalogue(*FOUNDING))
    assert len(trials) == 9
    for trial in trials:
        is_bag = "embedding_bag" in trial.case.name
        assert trial.tolerance == (UserTolerance(atol=5e-7) if is_bag else AUTOMATIC)
        original, _ = repairer.repair_export(trial, opset=10 if is_bag else None, given=trial.tolerance)
        assert original.facts.aten_ops


def test_the_old_fallback_of_group_norm_repairs_and_keeps_its_batch_dynamic(repairer):
    fixed, dynamic = repairer.trials("1.11.0", catalogue("group_norm_64_channels", "group_norm_dynamic_batch"))
    assert repairer.repair_export(fixed, "ONNX_ATEN_FALLBACK")[0].facts.aten_ops == ("group_norm",)
    original, repaired = repairer.repair_export(dynamic, "ONNX_ATEN_FALLBACK")
    assert original.facts.aten_ops == ("group_norm",)
    assert [feeds[0].shape[0] for feeds in dynamic.examples.feeds] == [2, 5]
    assert repaired.graph.facts.inputs[0].shape == (None, 8, 5, 6)


def test_the_c_api_runs_a_repaired_graph_and_refuses_the_original(repairer):
    (trial,) = repairer.trials("1.11.0", catalogue("group_norm_64_channels"))
    original, _ = repairer.repair_export(trial, "ONNX_ATEN_FALLBACK", runtimes=("ort-c",))
    assert "ATen is not a registered function/op" in trial.verify(original, "ort-c").finding.said


def test_what_torch_1_2_leaks_into_plain_onnx_repairs(repairer):
    (trial,) = repairer.trials("1.2.0", catalogue("group_norm_64_channels"))
    assert trial.source.mode(ExportOptions("torchscript")) is Mode.LEAKED
    assert repairer.repair_export(trial, "ONNX")[0].facts.aten_ops == ("group_norm",)


@pytest.mark.parametrize(("torch", "exporter"), [("2.1.2", "dynamo_export"), ("2.5.1", "dynamo"), (NEWEST, "dynamo")])
def test_what_tvm_refuses_of_dynamo_repairs(repairer, torch, exporter):
    # The older Loop skips the last row of the table as if it were padding, so its bags are not equal.
    refused, bags = 0, ["embedding_bag_2d"] if torch == NEWEST else []
    for trial in repairer.trials(torch, catalogue("maxpool_net", "group_norm_64_channels", *bags)):
        cell = trial.cell(ExportOptions(exporter), "tvm")
        if not cell.works and trial.cell(ExportOptions(exporter), "ort").works:
            refused += 1
            repairer.repair_export(trial, "ONNX", exporter=exporter)
    assert refused


def test_nine_in_ten_of_the_catalogue_repair_and_none_wrongly(repairer, tmp_path):
    results = {("ort", "tvm"): {}, ("ort",): {}}
    for trial in repairer.trials(NEWEST):
        if original := trial.exported(ExportOptions("torchscript", ExportType.ONNX_ATEN)).graph:
            for runtimes, found in results.items():
                found[trial.case.name] = result_of(repairer, trial, original, runtimes, tmp_path)
        trial.close()
    for runtimes, found in results.items():
        counts = collections.Counter(result for result, _ in found.values())
        print(f"\n{len(found)} graphs in {' and '.join(runtimes)}:", *(f"{counts[v]} {v.value};" for v in RepairResult))
        for name, (result, details) in found.items():
            for detail in details:
                print(f"  {name} ({result.value}): {detail}")
    for found in results.values():
        assert not [name for name, (result, _) in found.items() if result is RepairResult.WRONG]
        assert sum(result is RepairResult.REFUSED for result, _ in found.values()) < len(found) / 10


def test_resnet_18_repairs(repairer, request):
    (trial,) = repairer.trials(
        NEWEST, select_targets([f"{request.config.rootpath}/tests/models/repairable.py:resnet18"])
    )
    original, repaired = repairer.repair_export(trial)
    assert original.facts.operators["aten::_convolution"] == repaired.graph.facts.operators["Conv"] == 20
