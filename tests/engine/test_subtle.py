"""No false pass and no false alarm on exports that are easy to misjudge."""

import ast
from pathlib import Path

import pytest

SUBTLE = Path(__file__).parent.parent / "models" / "subtle.py"
FUNCTIONS = [node for node in ast.parse(SUBTLE.read_text()).body if isinstance(node, ast.FunctionDef)]
RIGHT = {node.name: ast.get_docstring(node) for node in FUNCTIONS if ast.get_docstring(node)}
ORT = ("--runtime", "ort", "--no-workarounds")


@pytest.fixture(scope="module")
def done(new_project):
    return new_project().harness("check", SUBTLE, "--torch", "1.12", "--exporter", "torchscript", *ORT, "--verbose")


@pytest.mark.parametrize("case", RIGHT)
def test_the_status_is_right(done, case):
    cell = done.cell(case=case)
    assert cell["status"] == RIGHT[case], cell["detail"]


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("remembers_the_first_frame", "changes self.inner.first"),
        ("changes_on_its_fifth_call", "changes SEEN"),
        ("index_baked_in", "depends on input1"),
        ("dropout_that_stays_on", "gave the same one in all of 32 runs"),
        ("nothing_found", "every output is empty, so no value was compared. It takes an input"),
        ("only_nan", "every output is NaN"),
        ("boxes_of_tied_scores", "tied values come in another order"),
        ("quantised_layers", "one quantization step"),
        ("ignores_an_input", "the graph has no input input1"),
        ("asks_for_the_gradient_mode", "under torch.no_grad() the model answers otherwise"),
        ("asks_for_the_gradient_mode", "keep the export call out of torch.no_grad()"),
    ],
)
def test_the_verdict_says_what_the_user_needs(done, case, said):
    cell = done.cell(case=case)
    assert said in " ".join([cell["detail"], *cell.get("warnings", ())])
    assert said in " ".join(done.out.split())


def test_outputs_are_named_by_their_keys(done):
    assert r'output_names=["relu", "x", "say \"model.onnx\""]' in done.cell(case="keys_in_another_order")["call"]


def test_the_newest_torch_judges_alike_under_dynamo(project):
    cases = ["real_logits_among_masked", "boxes_of_tied_scores", "keys_in_another_order", "small_probabilities"]
    targets = [f"{SUBTLE}:{case}" for case in cases]
    done = project.harness("check", *targets, "--torch", "latest", "--exporter", "dynamo", *ORT)
    assert {cell["case"]: cell["status"] for cell in done.cells()} == {case: RIGHT[case] for case in cases}


def test_each_dynamic_axis_has_a_name_of_its_own(project):
    project.write(
        "lengths.py",
        """
        import torch

        class Lengths(torch.nn.Module):
            def forward(self, query, key):
                return query.sum(0) / len(query) + key.sum(0)

        def lengths():
            return Lengths(), (torch.randn(3, 2), torch.randn(3, 2)), (torch.randn(5, 2), torch.randn(5, 2))
        """,
    )
    done = project.harness("check", "lengths.py", "--torch", "latest", *ORT)
    dynamo, torchscript = done.cell(exporter="dynamo"), done.cell(exporter="torchscript")
    assert dynamo["status"] == "pass"
    assert 'dynamic_shapes=({0: "query_0"}, {0: "key_0"})' in dynamo["call"]
    assert 'dynamic_axes={"query": {0: "query_0"}, "key": {0: "key_0"}}' in torchscript["call"]


def test_lost_randomness_is_blamed_on_the_optimizer(project):
    done = project.harness("explain", f"{SUBTLE}:dropout_that_stays_on", "--torch", "1.12", "--runtime", "ort")
    assert done.cell(exporter="torchscript")["blame"]["party"] == "optimizer"


def test_a_fourier_transforms_rounding_passes_and_one_percent_does_not(project):
    project.write(
        "spectra.py",
        """
        import torch

        class Spectrum(torch.nn.Module):
            def __init__(self, error):
                super().__init__()
                self.error = error

            def forward(self, x):
                scale = 1 + self.error * torch.compiler.is_exporting()
                return torch.view_as_real(torch.fft.rfft(x)) * scale

        def right():
            return Spectrum(0), torch.randn(3, 31)

        def wrong():
            return Spectrum(0.01), torch.randn(3, 31)
        """,
    )
    done = project.harness("check", "spectra.py", "--torch", "latest", "--exporter", "dynamo", "--probes", 0, *ORT)
    assert [done.cell(case=case)["status"] for case in ("right", "wrong")] == ["pass", "mismatch"]


def test_a_float64_norm_passes_with_the_eps_that_onnx_can_store_and_with_no_other(project):
    project.write(
        "norms.py",
        """
        import torch

        class OtherEps(torch.nn.Module):
            def forward(self, x):
                return torch.nn.functional.layer_norm(x, (4,), eps=0.10001 if torch.jit.is_tracing() else 0.1)

        def layer():
            return torch.nn.LayerNorm(4, eps=0.1).double(), torch.randn(3, 4).double()

        def batch():
            return torch.nn.BatchNorm1d(4, eps=0.1).double(), torch.randn(3, 4).double()

        def other_eps():
            return OtherEps(), torch.randn(3, 4).double()
        """,
    )
    done = project.harness("check", "norms.py", "--torch", "latest", "--exporter", "torchscript", "--probes", 0, *ORT)
    assert [done.cell(case=case)["status"] for case in ("layer", "batch", "other_eps")] == ["pass", "pass", "mismatch"]


def test_functions_of_integers_round_as_those_of_floats_do(project):
    project.write(
        "whole.py",
        """
        import torch

        class Curves(torch.nn.Module):
            def __init__(self, factor):
                super().__init__()
                self.factor = factor

            def forward(self, x):
                return x.sigmoid() * (self.factor if torch.onnx.is_in_onnx_export() else 1), x.erfc()

        def right():
            return Curves(1), torch.arange(-9, 10)

        def wrong():
            return Curves(1.01), torch.arange(-9, 10)
        """,
    )
    done = project.harness("check", "whole.py", "--torch", "latest", "--exporter", "dynamo", "--probes", 0, *ORT)
    assert [done.cell(case=case)["status"] for case in ("right", "wrong")] == ["pass", "mismatch"]


@pytest.mark.history
def test_a_norms_long_sum_is_rounding_in_a_torch_that_hides_its_statistics(project):
    project.write(
        "long_norms.py",
        """
        import torch

        def group():
            return torch.nn.GroupNorm(4, 64), torch.randn(1, 64, 56, 80) + 1

        def instance():
            return torch.nn.InstanceNorm2d(2), torch.randn(1, 2, 200, 200) + 1

        def layer():
            return torch.nn.LayerNorm((200, 200)), torch.randn(2, 200, 200) + 1
        """,
    )
    done = project.harness("check", "long_norms.py", "--torch", "1.11", "--exporter", "torchscript", "--probes", 0)
    assert {cell["status"] for cell in done.cells()} == {"pass"}


def test_a_float64_activation_passes_with_the_slope_that_onnx_can_store_and_with_no_other(project):
    project.write(
        "slopes.py",
        """
        import torch
        import torch.nn.functional as F

        class Slopes(torch.nn.Module):
            def __init__(self, traced):
                super().__init__()
                self.traced = traced

            def forward(self, x):
                slope = self.traced if torch.jit.is_tracing() else 0.1
                return F.leaky_relu(x, slope), F.hardsigmoid(x), F.hardswish(x), F.elu(x, 0.3), F.selu(x)

        def right():
            return Slopes(0.1), torch.linspace(-4, 4, 30).double()

        def wrong():
            return Slopes(0.10001), torch.linspace(-4, 4, 30).double()
        """,
    )
    flags = "--exporter", "torchscript", "--probes", 0, "--runtime", "reference", "--no-workarounds"
    done = project.harness("check", "slopes.py", "--torch", "latest", *flags)
    assert [done.cell(case=case)["status"] for case in ("right", "wrong")] == ["pass", "mismatch"]


def test_float16_attention_may_round_each_step_but_may_not_scale_otherwise(project):
    project.write(
        "attention.py",
        """
        import torch

        class Attention(torch.nn.Module):
            def __init__(self, traced):
                super().__init__()
                self.traced = traced

            def forward(self, q, k, v):
                scale = self.traced if torch.jit.is_tracing() else 0.5
                return torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=scale)

        def right():  # eager has no fused kernel for values of another width
            return Attention(0.5), tuple(2 * torch.randn(2, 4, 16, width).half() for width in (4, 4, 6))

        def wrong():
            return Attention(0.52), right()[1]
        """,
    )
    flags = "--exporter", "torchscript", "--probes", 0, "--runtime", "tvm", "--no-workarounds"
    done = project.harness("check", "attention.py", "--torch", "latest", *flags)
    assert [done.cell(case=case)["status"] for case in ("right", "wrong")] == ["pass", "mismatch"]


@pytest.mark.history
def test_a_recurrent_layer_gets_its_noise_where_the_dispatcher_takes_no_mode(project):
    flags = ("--torch", "1.11", "--exporter", "torchscript", "--export-type", "ONNX", "--runtime", "ort")
    assert project.harness("run", "gru_with_state", *flags).values("status") == {"pass"}


def test_tvm_keeps_a_batch_norm_in_the_mode_that_its_graph_gives(project):
    project.write(
        "norms.py",
        """
import harness, torch
class Norm(torch.nn.Module):
    def __init__(self, uses_batch):
        super().__init__()
        self.uses_batch = uses_batch
    def forward(self, x, mean, variance):
        return torch.nn.functional.batch_norm(x, mean.clone(), variance.clone(), training=self.uses_batch)
@harness.case({"uses_batch": [False, True]})
def norm(uses_batch): return Norm(uses_batch), (torch.randn(4, 3) + 2, torch.zeros(3), torch.ones(3))
""",
    )
    flags = ("--torch", "latest", "--exporter", "torchscript", "--runtime", "tvm", "--probes", 0)
    assert [cell["status"] for cell in project.harness("check", "norms.py", *flags).cells()] == ["pass", "pass"]
