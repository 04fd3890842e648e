"""What is repaired, and what is refused."""

import numpy as np
import pytest

from harness.environments.matrix import matrix
from harness.errors import UsageError
from harness.facts import Feed, File
from harness.fixes.repair.errors import NoRepairError
from harness.graphs import writing
from harness.graphs.running import run_graph
from harness.judge.tolerance import UserTolerance
from harness.models.catalogue import Selection, catalogue_sources, select_targets
from harness.runner.calls import call, workers

NEWEST = matrix().versions[-1]


@pytest.fixture
def trial(repairer, pytestconfig):
    path = pytestconfig.rootpath / "tests/models/repairable.py"
    return lambda name: repairer.trials(NEWEST, select_targets([f"{path}:{name}"]))[0]


@pytest.fixture
def model(files):
    return lambda name: files.folder / "models" / f"{name}.onnx"


@pytest.fixture
def answer(repairer, tmp_path):
    """What ONNX Runtime gives for a graph of one input and one output."""

    def run(repaired, x):
        x, path = np.asarray(x, np.float32), tmp_path / str(hash(str(x)))
        x.tofile(path)
        ran = run_graph(repairer.session, repaired.graph, "ort", [{"x": Feed("float32", x.shape, str(path))}])
        (tensor,) = ran.value.runs[0].outputs
        return np.fromfile(ran.folder / tensor.digest, tensor.dtype).reshape(tensor.shape)

    return run


def changed(repaired):
    return {change.what: change.into for change in repaired.changes}


def makers(repaired):
    return {change.what: change.into.partition(" (")[2] for change in repaired.changes}


def test_a_network_of_nothing_but_aten_nodes(repairer):
    (net,) = repairer.trials(NEWEST, Selection(catalogue_sources(), ("maxpool_net",)))
    original, repaired = repairer.repair_export(net)
    assert {"_convolution", "max_pool2d", "linear"} <= set(original.facts.aten_ops)
    assert repaired.graph.facts.operators["MaxPool"] == 2


def test_the_old_fallback_with_attributes_at_a_batch_size_that_the_proof_never_ran(repairer, model, answer):
    repaired = repairer.repair(model("old_fallback"))
    assert {"batch": 11} not in repaired.sizes
    x = np.random.default_rng(0).standard_normal((11, 4, 3))
    groups = x.reshape(11, 2, 6)
    normed = ((groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 0.1)).reshape(x.shape)
    expected = np.clip(normed * [[1], [-2], [3], [4]] + [[0.5], [0], [-1], [2]], -1, 3)
    np.testing.assert_allclose(answer(repaired, x), expected, atol=1e-5)
    assert changed(repaired)["opset 9"] == "opset 18"
    assert any("[1, 4, 3] of the output y" in what for what in changed(repaired))


def test_fallthrough_nodes_between_standard_ones(repairer, trial):
    original, _ = repairer.repair_export(trial("passed_through"), "ONNX_FALLTHROUGH")
    assert original.facts.aten_ops == ("fmax",)


def test_both_branches_of_an_if_though_no_input_takes_one(repairer, model, answer):
    repaired = repairer.repair(model("in_subgraphs"), ("ort",))
    np.testing.assert_allclose(answer(repaired, [2000, 0, -1]), np.tanh([2000, 0, -1]), atol=1e-6)
    np.testing.assert_allclose(answer(repaired, [0, 0, 0]), 0.5, atol=1e-6)


def test_the_body_of_a_loop(repairer, model, answer):
    repaired = repairer.repair(model("in_a_loop"), ("ort",))
    np.testing.assert_allclose(answer(repaired, [1, 2, 3]), np.sin(np.sin(np.sin([1, 2, 3]))), atol=1e-6)


def test_a_scripted_loop_over_a_range(repairer):
    (loop,) = repairer.trials(NEWEST, Selection(catalogue_sources(), ("scripted_loop",)))
    original, _ = repairer.repair_export(loop, runtimes=("ort",))
    assert {"__range_length", "__derive_index"} <= set(original.facts.aten_ops)


@pytest.mark.slow
def test_sizes_that_the_graph_computes_stay_dynamic(repairer, trial):
    _, repaired = repairer.repair_export(trial("computed_sizes"))
    assert repaired.graph.facts.inputs[0].shape == (None, 4, 6)


def test_a_number_that_comes_from_data_is_never_taken_for_a_constant(repairer, trial):
    repairer.repair_export(trial("size_from_data"), runtimes=("ort",))


def test_a_silently_wrong_export_is_caught_though_later_nodes_hide_it(repairer, trial):
    _, repaired = repairer.repair_export(trial("divisor_override"), runtimes=("ort",))
    assert "by rule" in changed(repaired)["ATen avg_pool2d"]
    assert "AveragePool" not in repaired.graph.facts.operators


def test_translations_that_are_wrong_only_at_the_edges_give_way_to_rules(repairer, trial):
    _, repaired = repairer.repair_export(trial("wrong_at_the_edges"), runtimes=("ort",))
    assert [makers(repaired)[f"ATen {name}"] for name in ("log_sigmoid", "atan2", "index", "div")] == ["by rule)"] * 4


def test_nan_is_tried_in_every_runtime_and_its_loss_is_mended_or_said(repairer, model):
    said = makers(repairer.repair(model("loses_nan")))
    assert said["ATen relu"] == "by rule)"
    assert said["ATen hardsigmoid"] == "by torchscript), but differs from torch on NaN in tvm"


def test_nan_in_some_results_does_not_excuse_the_others(repairer, model):
    surveyed = repairer.jobs.run(call(workers.fixes.repair.survey.survey, File(str(model("power"))), []))
    (group,) = surveyed.value.groups
    sample = [Feed.of(each, surveyed.folder) for each in group.samples[0].inputs]
    edges = repairer.jobs.run(call(workers.fixes.repair.edges.observe, group.call, sample, group.free)).value
    assert {("NaN", True), ("ties and negative values", False)} <= {(edge.name, edge.nan) for edge in edges}


@pytest.mark.history
def test_a_translation_that_is_wrong_on_finite_values_is_refused_unless_inputs_are_given(repairer, model, tmp_path):
    with pytest.raises(NoRepairError, match=r"(?s)differs from torch on large values in ort.* --inputs"):
        repairer.repair(model("overflows"), ("ort",))
    np.savez(tmp_path / "x.npz", x=np.float32([1, 2, 3]))
    repaired = repairer.repair(model("overflows"), ("ort",), inputs=(tmp_path / "x.npz",))
    assert "but differs from torch on large values in ort" in makers(repaired)["ATen logaddexp2"]


def test_right_nodes_that_a_runtime_cannot_fuse_are_respelled(repairer, trial):
    _, repaired = repairer.repair_export(trial("fused_wrongly"), runtimes=("ort",))
    assert makers(repaired)["ATen relu"] == "by rule)"


def test_a_dtype_that_a_runtime_lacks_is_computed_in_float32(repairer, trial):
    _, repaired = repairer.repair_export(trial("narrow_floats"), runtimes=("ort",))
    assert makers(repaired)["ATen linear"] == "by torchscript in float32)"


def test_bags_of_any_length_even_empty(repairer, trial):
    repairer.repair_export(trial("uneven_bags"))


def test_the_loop_over_equal_bags_goes_and_one_over_given_offsets_does_not(repairer, trial):
    original, repaired = repairer.repair_export(trial("equal_bags"), "ONNX")
    assert "Loop" in original.facts.operators
    assert "Loop" not in repaired.graph.facts.operators
    with pytest.raises(NoRepairError, match=r"TVM lacks a converter for Loop.* add --runtime ort"):
        repairer.repair_export(trial("uneven_bags"), "ONNX")


def test_functions_unused_indices_and_other_constants(repairer, model):
    repaired = repairer.repair(model("tvm_refuses"))
    assert len(repaired.changes) == 3
    assert (repaired.graph.facts.functions, repaired.graph.facts.opset) == ((), 13)
    assert "ONNX Runtime" in repaired.oracle


def test_a_sparse_constant(repairer, model, answer):
    repaired = repairer.repair(model("sparse"))
    assert list(changed(repaired)) == ["a sparse tensor"]
    assert answer(repaired, [1, 2, 3]).tolist() == [1, 7, 3]


def test_a_constant_whose_value_is_external(repairer, model, answer):
    repaired = repairer.repair(model("external_constant"), ("ort",))
    np.testing.assert_allclose(answer(repaired, [0, 0, 0]), np.tanh([1, 0, -1]), atol=1e-6)
    assert "constant.bin" in [source.name for source in repaired.sources]


def test_the_weights_of_the_original_are_never_overwritten(repairer, model):
    repaired = repairer.repair(model("external"), ("ort",))
    with pytest.raises(UsageError, match="never touched"):
        writing.write(repaired.graph, model("external").with_name("weights.bin"), repaired.sources)


def test_a_result_outside_the_tolerance_is_no_repair(repairer, model):
    with pytest.raises(NoRepairError, match="the result is mismatch in ort"):
        repairer.repair(model("old_fallback"), ("ort",), given=UserTolerance(atol=1e-12))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("foreign", "custom::Mystery .* neither standard ONNX nor a torch operator"),
        ("random", "rand_like .* is random"),
        ("takes_text", "the input words is not a tensor of numbers"),
        ("only_nan", "NaN or empty on every input"),
        ("one_size", "runs on none of the generated inputs.* --inputs"),
        pytest.param("no_translation", "special_airy_ai .* has no translation", marks=pytest.mark.history),
    ],
)
def test_what_cannot_be_repaired_or_proven_is_named(repairer, model, name, reason):
    with pytest.raises(NoRepairError, match=reason):
        repairer.repair(model(name))


def test_operators_that_touch_files_are_never_run(repairer, model, pytestconfig):
    with pytest.raises(NoRepairError) as caught:
        repairer.repair(model("touches_files"))
    assert [text.split()[1] for text in caught.value.args if "no tensor operator" in text] == ["save", "from_file"]
    assert not (pytestconfig.invocation_params.dir / "written by the graph").exists()


@pytest.mark.parametrize(
    ("name", "reason"), [("escaping", "own folder"), ("linked", "own folder"), ("weightless", "missing")]
)
def test_external_weights_must_be_inside_the_folder(repairer, model, name, reason):
    with pytest.raises(UsageError, match=reason):
        repairer.repair(model(name))


@pytest.mark.parametrize("kept", [0, 2, 100, -30, -1])
def test_a_truncated_file_is_a_wrong_call(repairer, model, tmp_path, kept):
    (tmp_path / "cut.onnx").write_bytes(model("old_fallback").read_bytes()[:kept])
    with pytest.raises(UsageError, match="truncated"):
        repairer.repair(tmp_path / "cut.onnx")


def test_given_inputs_stand_in_where_none_can_be_generated(repairer, model, tmp_path):
    np.savez(tmp_path / "x.npz", x=np.arange(35, dtype=np.float32))
    assert repairer.repair(model("one_size"), ("ort",), inputs=(tmp_path / "x.npz",)).sizes == ({"n": 35},)


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"z": np.zeros(3, np.float32)}, r"holds \['z'\], and the graph takes \['x'\]"),
        ({"x": np.zeros(3)}, "has x as float64"),
        ({"x": np.zeros(4, np.float32)}, r"\[4\], and the graph takes float32 \[3\]"),
        ({"x": np.array([{}, {}, {}])}, "not an .npz file of plain arrays"),
    ],
)
def test_inputs_that_do_not_fit_are_a_wrong_call(repairer, model, tmp_path, arrays, reason):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(UsageError, match=reason):
        repairer.repair(model("in_a_loop"), inputs=(tmp_path / "x.npz",))
