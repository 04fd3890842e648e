# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "apache-tvm==0.27.0.post1",
#     "apache-tvm-ffi==0.1.16",
#     "numpy==2.4.6",
#     "onnx==1.24.0",
#     "onnx-ir==1.2.0",
#     "onnxruntime==1.32.0",
#     "onnxscript==0.7.2",
#     "opencv-python-headless==5.1.0.95",
#     "openvino==2026.5.1",
#     "torch==2.16.0",
# ]
# ///
"""Reproduce the silent wrong answers that findings.md lists.

Exits with 1 while a bug is there, with 2 if anything raised, and with 0 once all are gone.
"""

import argparse
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf, nan
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn, ones, tensor, zeros

Arrays = list[np.ndarray]
Feeds = dict[str, np.ndarray]
Runtime = Callable[[onnx.ModelProto, Feeds], Arrays]
TORCHSCRIPT, DYNAMO, BOTH = ("torchscript",), ("dynamo",), ("torchscript", "dynamo")


def ort(graph: onnx.ModelProto, feeds: Feeds, optimize: bool = True) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"]).run(None, feeds)


def ort_noopt(graph: onnx.ModelProto, feeds: Feeds) -> Arrays:
    return ort(graph, feeds, optimize=False)


def reference(graph: onnx.ModelProto, feeds: Feeds) -> Arrays:
    return ReferenceEvaluator(graph).run(None, feeds)


def tvm(graph: onnx.ModelProto, feeds: Feeds) -> Arrays:
    from tvm import compile, cpu, relax, runtime
    from tvm.relax.frontend.onnx import from_onnx

    module = from_onnx(graph, {name: list(array.shape) for name, array in feeds.items()})
    result = relax.VirtualMachine(compile(module, target="llvm"), cpu())["main"](*map(runtime.tensor, feeds.values()))
    return [each.numpy() for each in (result if len(graph.graph.output) > 1 else [result])]


def openvino(graph: onnx.ModelProto, feeds: Feeds) -> Arrays:
    from openvino import Core

    core = Core()
    compiled = core.compile_model(
        core.read_model(graph.SerializeToString()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    return list(compiled(feeds).to_tuple())


def opencv(graph: onnx.ModelProto, feeds: Feeds) -> Arrays:
    import cv2

    net = cv2.dnn.readNetFromONNX(np.frombuffer(graph.SerializeToString(), np.uint8))
    for name, array in feeds.items():
        net.setInput(cv2.Mat(array, wrap_channels=False), name)
    return list(net.forward([value.name for value in graph.graph.output]))


class Case(nn.Module):
    """A model and its inputs. It is exported on the same inputs, unless `exported_on` gives others."""

    def __init__(self, model: Callable[..., Any], *inputs: Tensor, exported_on: Tensor | None = None) -> None:
        super().__init__()
        self.model, self.inputs, self.example = model, inputs, inputs if exported_on is None else (exported_on,)

    def forward(self, x: Tensor, *others: Tensor) -> Any:  # x is apart, so that a dynamic axis can name it
        return self.model(x, *others)


@dataclass(frozen=True)
class Finding:
    build: Callable[[], Case]
    exporters: tuple[str, ...]
    runtime: Runtime
    witness: Runtime | None  # where a runtime is blamed: one that gets eager's answer from the same graph


FINDINGS: dict[str, Finding] = {}


def finding(exporters: tuple[str, ...], runtime: Runtime, witness: Runtime | None = None) -> Callable[..., None]:
    return lambda build: FINDINGS.update({build.__name__: Finding(build, exporters, runtime, witness)})


def ramp(*shape: int) -> Tensor:
    return torch.arange(1.0, torch.Size(shape).numel() + 1).reshape(shape)


# The TorchScript exporter


@finding(TORCHSCRIPT, ort)
def adaptive_pool_unbatched() -> Case:
    return Case(nn.AdaptiveAvgPool2d(1), ramp(1, 2, 2))


@finding(TORCHSCRIPT, ort)
def any_of_numbers() -> Case:
    return Case(lambda x: x.any(1), tensor([[0.5, 0.0], [1.0, -1.0]]))


@finding(TORCHSCRIPT, ort)
def atan2_origin() -> Case:
    return Case(torch.atan2, zeros(1), zeros(1))


@finding(TORCHSCRIPT, ort)
def bce_large_logit() -> Case:
    return Case(nn.BCEWithLogitsLoss(), tensor([40.0]), zeros(1))


@finding(TORCHSCRIPT, ort)
def circular_crop() -> Case:
    return Case(partial(F.pad, pad=(-1, 0), mode="circular"), ramp(1, 1, 3))


@finding(TORCHSCRIPT, ort)
def cosine_small_vectors() -> Case:
    return Case(F.cosine_similarity, tensor([[1e-5, 0.0]]), tensor([[1e-5, 0.0]]))


@finding(TORCHSCRIPT, ort)
def cumsum_int32() -> Case:
    return Case(lambda x: x.cumsum(0), tensor([1, 2], dtype=torch.int32))


@finding(TORCHSCRIPT, ort)
def distance_eps() -> Case:
    return Case(partial(F.pairwise_distance, eps=0.5), tensor([[4.0]]), tensor([[1.0]]))


@finding(TORCHSCRIPT, ort)
def distance_without_abs() -> Case:
    return Case(partial(torch.cdist, p=1.0), tensor([[3.0, 0.0]]), tensor([[0.0, 2.0]]))


@finding(TORCHSCRIPT, ort)
def empty_bag_max() -> Case:
    return Case(partial(F.embedding_bag, mode="max"), tensor([0]), ones(1, 1), tensor([0, 0]))


@finding(TORCHSCRIPT, ort)
def floor_divide() -> Case:
    return Case(lambda x: x // 2, tensor([-7]))


@finding(TORCHSCRIPT, ort)
def half_attention_mask() -> Case:
    return Case(lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), ones(1, 1, 2, 2).half())


@finding(TORCHSCRIPT, ort)
def index_put_repeated() -> Case:
    return Case(lambda x, at, values: x.index_put((at,), values, accumulate=True), zeros(1), tensor([0, 0]), ramp(2))


@finding(TORCHSCRIPT, ort)
def logsumexp_of_integers() -> Case:
    return Case(lambda x: x.logsumexp(0), tensor([0, 0]))


@finding(TORCHSCRIPT, ort)
def mask_put_accumulate() -> Case:
    return Case(lambda x, value: x.index_put((x > 0,), value, accumulate=True), ones(1), tensor(10.0))


@finding(TORCHSCRIPT, tvm)
def mask_put_broadcast() -> Case:
    return Case(lambda x, mask, row: x.index_put((mask,), row), zeros(2, 2), tensor([True, True]), ramp(2))


@finding(TORCHSCRIPT, tvm)
def masked_select_broadcast() -> Case:
    return Case(torch.masked_select, ramp(2, 1), tensor([[False, True], [False, False]]))


@finding(TORCHSCRIPT, ort)
def narrow_from_the_end() -> Case:
    return Case(lambda x: x.narrow(0, -1, 1), ramp(2))


@finding(TORCHSCRIPT, ort)
def negative_indices() -> Case:
    return Case(lambda x, row, column: x[row, column], ramp(2, 3), tensor([0]), tensor([-1]))


@finding(TORCHSCRIPT, ort)
def normal_dtype() -> Case:
    return Case(lambda x: x.clone().normal_(1.0, 0.0), zeros(1))


@finding(TORCHSCRIPT, ort)
def randint_like_dtype() -> Case:
    return Case(lambda x: torch.randint_like(x, 3, 4), zeros(1))


@finding(TORCHSCRIPT, ort)
def roll_past_the_end() -> Case:
    return Case(lambda x: x.roll(4, 0), ramp(3))


@finding(TORCHSCRIPT, ort)
def scalar_gains_axis() -> Case:
    return Case(torch.log10, tensor(100.0))


@finding(TORCHSCRIPT, ort)
def softplus_threshold() -> Case:
    return Case(nn.Softplus(threshold=0.5), ones(1))


@finding(TORCHSCRIPT, ort)
def traced_python_value() -> Case:
    return Case(lambda x: x * x.item(), tensor([5.0]), exported_on=tensor([2.0]))


@finding(TORCHSCRIPT, ort)
def unique_inverse() -> Case:
    return Case(partial(torch.unique, return_inverse=True), ones(2, 2))


@finding(TORCHSCRIPT, ort)
def var_keepdim() -> Case:
    return Case(partial(torch.var, correction=0, keepdim=True), ramp(2, 2))


@finding(TORCHSCRIPT, ort)
def write_through_alias() -> Case:
    def model(x: Tensor) -> Tensor:
        y = x * 2
        y.view(1, 2).add_(10)
        return y

    return Case(model, ramp(2))


# The dynamo exporter, with onnxscript and its optimizer


@finding(DYNAMO, ort)
def all_of_bytes() -> Case:
    return Case(torch.all, tensor([3], dtype=torch.uint8))


@finding(DYNAMO, ort)
def angle_of_integers() -> Case:
    return Case(torch.angle, tensor([-1]))


@finding(DYNAMO, ort)
def antialias_align_corners() -> Case:
    resize = partial(F.interpolate, size=(1, 2), mode="bilinear", antialias=True, align_corners=True)
    return Case(resize, ramp(1, 1, 1, 4))


@finding(DYNAMO, ort)
def antialias_scale() -> Case:
    return Case(partial(F.interpolate, scale_factor=(1, 0.5), mode="bilinear", antialias=True), ramp(1, 1, 1, 5))


@finding(DYNAMO, ort)
def atan2_of_nan() -> Case:
    return Case(torch.atan2, tensor([nan]), ones(1))


@finding(DYNAMO, ort)
def attention_logsumexp() -> Case:
    return Case(lambda x: torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(x, x, x)[1], ones(1, 1, 1, 1))


@finding(DYNAMO, ort)
def attention_masked_row() -> Case:
    mask = tensor([[False, False], [True, False]])
    return Case(lambda x, mask: F.scaled_dot_product_attention(x, x, x, mask), ramp(1, 1, 2, 1), mask)


@finding(DYNAMO, ort)
def batch_norm_training() -> Case:
    return Case(partial(F.batch_norm, training=True), ramp(2, 1), zeros(1), ones(1))


@finding(DYNAMO, ort)
def double_scalar_rounded() -> Case:
    return Case(lambda x: x - 1700000001.0, tensor([1700000002.0], dtype=torch.float64))


@finding(DYNAMO, ort)
def erfcx() -> Case:
    return Case(torch.special.erfcx, tensor([5.0]))


@finding(DYNAMO, ort)
def floor_of_large_integers() -> Case:
    return Case(lambda x, y: torch.div(x, y, rounding_mode="floor") - x, tensor([2**24 + 1]), tensor([1]))


@finding(DYNAMO, ort)
def half_sum_dtype() -> Case:
    return Case(lambda x: x.sum(0), ones(2, dtype=torch.float16))


@finding(DYNAMO, ort)
def label_smoothing() -> Case:
    return Case(nn.CrossEntropyLoss(label_smoothing=0.5), tensor([[0.0, 4.0]]), tensor([1]))


@finding(DYNAMO, ort)
def logaddexp_overflow() -> Case:
    return Case(torch.logaddexp, tensor([100.0]), zeros(1))


@finding(DYNAMO, ort)
def logcumsumexp_underflow() -> Case:
    return Case(lambda x: x.logcumsumexp(0), tensor([0.0, 200.0]))


@finding(DYNAMO, ort)
def scatter_max_of_infinity() -> Case:
    scatter = partial(torch.scatter_reduce, reduce="amax", include_self=False)
    return Case(lambda x, at, values: scatter(x, 0, at, values), ones(1), tensor([0]), tensor([-inf]))


@finding(DYNAMO, ort)
def scatter_mean() -> Case:
    return Case(lambda x, at, values: x.scatter_reduce(0, at, values, "mean"), ones(1), tensor([0]), tensor([5.0]))


@finding(DYNAMO, ort)
def shift_of_bytes() -> Case:
    return Case(lambda x: x << 1, tensor([100], dtype=torch.uint8))


@finding(DYNAMO, ort)
def small_constant_dropped() -> Case:
    return Case(lambda x: (x + 1e-9).log(), zeros(1))


@finding(DYNAMO, ort)
def specialized_length() -> Case:
    return Case(lambda x: x.sum(0) / len(x), ones(6), exported_on=ones(2))


@finding(DYNAMO, tvm)
def unfold_empty_batch() -> Case:
    return Case(nn.Unfold(2), ones(0, 1, 3, 3))


# Both exporters


@finding(BOTH, ort)
def atan2_negative_axis() -> Case:
    return Case(torch.atan2, zeros(1), -ones(1))


@finding(BOTH, ort)
def clamp_of_bytes() -> Case:
    return Case(lambda x: x.clamp(-1, 1), tensor([0], dtype=torch.uint8))


@finding(BOTH, ort)
def diagonal_by_product() -> Case:
    return Case(torch.diagonal, tensor([[1.0, inf], [3.0, 4.0]]))


@finding(BOTH, ort)
def divisor_override() -> Case:
    return Case(nn.AvgPool2d(2, divisor_override=1), ones(1, 1, 2, 2))


@finding(BOTH, ort)
def log1p_small_value() -> Case:
    return Case(lambda x: x.log1p() / x, tensor([1e-9]))


@finding(BOTH, ort)
def log_sigmoid() -> Case:
    return Case(F.logsigmoid, tensor([-200.0]))


@finding(BOTH, ort)
def norm_keepdim() -> Case:
    return Case(partial(torch.linalg.norm, keepdim=True), ones(2, 2))


@finding(BOTH, ort)
def remainder_large_quotient() -> Case:
    return Case(lambda x: x % 7, tensor([1e9]))


@finding(BOTH, ort)
def softmax_dtype() -> Case:
    return Case(lambda x: x.log_softmax(0, dtype=torch.float64), tensor([3e38, -3e38]))


@finding(BOTH, ort)
def var_large_correction() -> Case:
    return Case(partial(torch.var, correction=3), tensor([1.0, 3.0]))


# ONNX Runtime and its optimizer


@finding(TORCHSCRIPT, ort, witness=ort_noopt)
def div_mul_fusion() -> Case:
    one = ones(1, 1)
    return Case(lambda x, y: one / x * y, ramp(2), ramp(2))


@finding(TORCHSCRIPT, ort, witness=ort_noopt)
def div_mul_fusion_integers() -> Case:
    return Case(lambda x, y: torch.div(tensor(1), x, rounding_mode="trunc") * y, tensor([3]), tensor([6]))


@finding(TORCHSCRIPT, ort, witness=ort_noopt)
def gather_to_slice_fusion() -> Case:
    return Case(lambda x: x[torch.arange(-x.shape[0], 0)], ramp(2), exported_on=ramp(3))


@finding(TORCHSCRIPT, ort, witness=ort_noopt)
def layer_norm_fusion_power() -> Case:
    gain, bias = ones(2), ramp(2)

    def norm(x: Tensor) -> Tensor:
        centred = x - x.mean(-1, keepdim=True)
        return centred / (centred.pow(4).mean(-1, keepdim=True) + 1e-5).sqrt() * gain + bias

    return Case(norm, tensor([[4.0, 0.0]]))


@finding(TORCHSCRIPT, ort, witness=ort_noopt)
def matmul_transpose_fusion() -> Case:
    return Case(lambda x, vector: x.permute(1, 0) @ vector, ramp(2, 2), tensor([1.0, 0.0]))


@finding(TORCHSCRIPT, ort, witness=ort_noopt)
def rms_norm_fusion_rank() -> Case:
    gain, eps = ramp(2), torch.full((1, 1, 1), 0.01)
    return Case(lambda x: x / (x.pow(2).mean(-1, keepdim=True) + eps).sqrt() * gain, ramp(2, 2))


@finding(BOTH, ort, witness=ort_noopt)
def rms_norm_fusion() -> Case:
    return Case(lambda x, gain: x / (x.pow(2).mean(-1) + 1e-5).sqrt() * gain, ramp(2, 2), ones(2))


# TVM


@finding(DYNAMO, tvm, witness=ort)
def dropout_training() -> Case:
    # All 100 survive once in 2**100 draws.
    return Case(lambda x: F.dropout(x, 0.5, training=True).min(), ones(100))


@finding(BOTH, tvm, witness=ort)
def half_batch_norm() -> Case:
    return Case(F.batch_norm, ramp(2, 2).half(), zeros(2).half(), ones(2).half())


@finding(BOTH, tvm, witness=ort)
def half_grid_sample() -> Case:
    return Case(partial(F.grid_sample, align_corners=False), ramp(1, 1, 2, 2).half(), zeros(1, 1, 1, 2).half())


@finding(BOTH, tvm, witness=ort)
def half_mean() -> Case:
    return Case(torch.mean, torch.full((8192,), 20.0).half())


@finding(DYNAMO, tvm, witness=ort)
def layer_norm_statistics() -> Case:
    return Case(lambda x, gain: torch.native_layer_norm(x, [2], gain, None, 1e-5)[1], ramp(1, 2), ones(2))


@finding(BOTH, tvm, witness=ort)
def max_of_infinity() -> Case:
    return Case(lambda x: x.amax(0), tensor([-inf, -inf]))


@finding(DYNAMO, tvm, witness=ort)
def resize_antialias() -> Case:
    return Case(partial(F.interpolate, size=(1, 2), mode="bilinear", antialias=True), ramp(1, 1, 1, 4))


@finding(BOTH, tvm, witness=reference)
def resize_of_doubles() -> Case:
    return Case(lambda x: F.interpolate(x, scale_factor=2.0) - 2**24, tensor([[[2.0**24 + 1]]], dtype=torch.float64))


@finding(BOTH, tvm, witness=ort)
def resize_scale() -> Case:
    return Case(nn.Upsample(scale_factor=1.7), ramp(1, 1, 4))


# OpenVINO


@finding(BOTH, openvino, witness=ort)
def openvino_ceil_divisor() -> Case:
    return Case(nn.AvgPool1d(3, 2, 1, ceil_mode=True), ones(1, 1, 4))


@finding(BOTH, openvino, witness=ort)
def openvino_ceil_window() -> Case:
    return Case(nn.MaxPool1d(2, 2, 1, ceil_mode=True), ramp(1, 1, 3))


@finding(BOTH, openvino, witness=ort)
def openvino_max_of_infinity() -> Case:
    return Case(lambda x: x.amax(0), tensor([-inf, -inf]))


@finding(BOTH, openvino, witness=ort)
def openvino_narrow_types() -> Case:
    return Case(lambda x: x + 1, tensor([2**40]))


@finding(DYNAMO, openvino, witness=ort)
def openvino_resize_antialias() -> Case:
    return Case(partial(F.interpolate, size=(1, 2), mode="bilinear", antialias=True), ramp(1, 1, 1, 4))


@finding(BOTH, openvino, witness=ort_noopt)
def openvino_rms_norm_fusion() -> Case:
    gain = ramp(2)
    return Case(lambda x: x / (x.pow(2).mean(-1) + 1e-5).sqrt() * gain, ramp(2, 2))


@finding(BOTH, openvino, witness=ort)
def openvino_where_nan() -> Case:
    def divide(x: Tensor, y: Tensor) -> Tensor:
        quotient = x / y
        return torch.where(quotient.isnan(), y, quotient)

    return Case(divide, tensor([6.0, 6.0]), tensor([2.0, 2.0]))


# OpenCV


@finding(DYNAMO, opencv, witness=ort)
def opencv_hard_swish_fusion() -> Case:
    return Case(lambda x, gate: x * F.hardsigmoid(gate.relu()), ramp(1, 1, 2, 2), ones(1, 1, 2, 2))


@finding(BOTH, opencv, witness=ort)
def opencv_layer_norm_offset() -> Case:
    return Case(nn.LayerNorm(4), 3000 + tensor([[-1, 0.5, 1.25, -0.6]]))


@finding(DYNAMO, opencv, witness=ort)
def opencv_negative_gather() -> Case:
    return Case(lambda x, row, column: x[row, column], ramp(2, 3), tensor([0]), tensor([-1]))


@finding(DYNAMO, opencv, witness=ort)
def opencv_resize_antialias() -> Case:
    return Case(partial(F.interpolate, size=(1, 2), mode="bilinear", antialias=True), ramp(1, 1, 1, 4))


@finding(BOTH, opencv, witness=ort)
def opencv_softplus_fusion() -> Case:
    return Case(lambda x, y: (x.exp() + y).log(), zeros(2), tensor([9.0, 9.0]))


# ONNX's reference evaluator


@finding(BOTH, reference, witness=ort)
def ceil_mode_divisor() -> Case:
    return Case(nn.AvgPool1d(2, ceil_mode=True), ramp(1, 1, 3))


@finding(BOTH, reference, witness=ort)
def ceil_mode_shift() -> Case:
    return Case(nn.AvgPool1d(3, ceil_mode=True, count_include_pad=False), ramp(1, 1, 4))


@finding(BOTH, reference, witness=ort)
def max_pool_indices() -> Case:
    return Case(nn.MaxPool1d(2, return_indices=True), ramp(1, 2, 2))


# The driver


def export(case: Case, exporter: str) -> tuple[onnx.ModelProto, Feeds]:
    feeds = {f"x{at}": each.numpy() for at, each in enumerate(case.inputs)}
    options: dict[str, Any] = {"input_names": list(feeds), "dynamo": exporter == "dynamo", "verbose": False}
    if case.example[0].shape != case.inputs[0].shape:
        dynamic_shapes = {"dynamic_shapes": ({0: torch.export.Dim.AUTO},)}
        options |= dynamic_shapes if exporter == "dynamo" else {"dynamic_axes": {"x0": {0: "rows"}}}
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(case.eval(), case.example, f"{folder}/model.onnx", **options)
        graph = onnx.load(f"{folder}/model.onnx")
    return graph, {each.name: feeds[each.name] for each in graph.graph.input}


def eager(case: Case) -> Arrays:
    result = case.eval()(*case.inputs)
    return [each.detach().numpy() for each in (result if isinstance(result, tuple) else [result])]


def agree(ours: Arrays, theirs: Arrays) -> bool:
    """The tolerance is wide, so that rounding is never a finding."""
    alike = [(each.dtype, each.shape) for each in ours] == [(each.dtype, each.shape) for each in theirs]
    return alike and all(map(partial(np.allclose, rtol=1e-3, atol=1e-4, equal_nan=True), ours, theirs))


def show(label: str, arrays: Arrays) -> None:
    texts = (f"{each.dtype}{list(each.shape)} {np.array2string(each.ravel(), 999, 4, threshold=12)}" for each in arrays)
    print(f"  {label:10}", ", ".join(texts))


def reproduces(found: Finding, exporter: str) -> bool:
    # Each side builds its own model, since eager may write to its weights or inputs.
    right = eager(found.build())
    graph, feeds = export(found.build(), exporter)
    answer = found.runtime(graph, feeds)
    show("eager", right)
    show(found.runtime.__name__, answer)
    if found.witness:
        show(found.witness.__name__, seen := found.witness(graph, feeds))
        if not agree(seen, right):
            raise RuntimeError("the witness differs from eager, so the runtime cannot be blamed")
    return not agree(answer, right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"names: {', '.join(FINDINGS)}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the findings to run (default: all)")
    names = parser.parse_args().names or list(FINDINGS)
    if unknown := [name for name in names if name not in FINDINGS]:
        parser.error(f"no finding is named {', '.join(unknown)}; --help lists them")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    status = 0
    for name in names:
        for exporter in FINDINGS[name].exporters:
            print(f"{name} ({exporter})")
            try:
                wrong = reproduces(FINDINGS[name], exporter)
                verdict, status = "WRONG" if wrong else "gone", max(status, int(wrong))
            except Exception as error:
                verdict, status = f"raised {type(error).__name__}: {error}", 2
            print(f"  => {verdict}\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
