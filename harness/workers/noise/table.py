"""How each operator rounds: one table over torch's core operators. It needs no torch.

It also holds the operators that a runtime computes in one kernel, or that exporters write otherwise than torch
decomposes them. An ONNX operator rounds as the torch operator that it stands for. `rounding` says what becomes of an
operator that is not listed.
"""

from __future__ import annotations

import enum
import math
from typing import Any, Callable, NamedTuple

import numpy as np

LONGEST_CHIRP = 512  # terms, beyond which the rounded angles of a transform are given no more noise


class Arithmetic(enum.Enum):
    EXACT = enum.auto()  # it only moves or chooses values
    BASIC = enum.auto()  # it is rounded correctly everywhere, and only fusion changes it
    FUNCTION = enum.auto()  # of each element
    SUM = enum.auto()  # of many terms, in an order of the runtime's choice
    PRODUCT = enum.auto()  # of matrices
    CONVOLUTION = enum.auto()
    GRID = enum.auto()  # evenly spaced points


class Roundoff(NamedTuple):
    arithmetic: Arithmetic
    absolute: Callable[[Any, Any], Any] | None = None  # the size of its further error, from its operand and result
    factor: int = 0  # the place of a product's first factor
    normalises: bool = False  # a function whose every result rests on a sum
    stores_eps: bool = False  # ONNX keeps its `eps` as float32
    slope: Callable[[Any, Any], Any] | None = None  # what a slope multiplies, which ONNX keeps as float32
    is_fourier: bool = False

    @property
    def multiplies(self) -> bool:
        return self.arithmetic in (Arithmetic.PRODUCT, Arithmetic.CONVOLUTION)


def width_of(terms: int, itemsize: int) -> float:
    """Return how many times the usual noise a sum of so many terms gets. Halves are added up in float32."""
    return max(1.0, math.sqrt(terms) / 4) if itemsize > 2 else 1.0


def half_width_of(terms: int) -> float:
    """Return the same for a product of float16 on a target that adds in float16, whose partial sums are all rounded."""
    return width_of(terms, 4)


def _by_way_of_one(operand: Any, result: Any) -> float:
    return 0.5


def _times_a_gate(operand: Any, result: Any) -> Any:
    return np.abs(operand) / 2


def _below_zero(operand: Any, result: Any) -> Any:
    return (operand < 0) / 2


def _near_zero(operand: Any, result: Any) -> Any:
    """These exist to be exact near 0, so the way round by 1 is only rounding while it keeps three digits."""
    return np.minimum(np.abs(result) * 2**11, 1)


def _across_a_rounded_position(image: Any, result: Any) -> Any:
    """Where to interpolate is itself rounded, which moves a value by its slope times its distance from the corner."""
    size = np.zeros_like(result)
    for axis in range(2, min(image.ndim, result.ndim)):
        slope = np.maximum(*(np.abs(result - np.roll(result, side, axis)) for side in (1, -1)))
        size += np.nan_to_num(slope, posinf=0) * max(image.shape[axis], result.shape[axis]) / 4
    return size


def _the_result(operand: Any, result: Any) -> Any:
    return result


def _the_ramp(operand: Any, result: Any) -> Any:
    return np.minimum(np.abs(operand), 3)


FUNCTION, SUM = Roundoff(Arithmetic.FUNCTION), Roundoff(Arithmetic.SUM)
# Each row has torch's names, and then ONNX's. Before torch 1.12 calls have the names of Python's functions.
_ROWS = (
    (
        Roundoff(Arithmetic.EXACT),
        "alias as_strided cat clone detach embedding empty empty_like empty_strided expand full_like lift lift_fresh "
        "lift_fresh_copy local_scalar_dense max_pool1d max_pool2d max_pool2d_with_indices max_pool3d "
        "max_pool3d_with_indices new_empty new_empty_strided ones_like permute relu reshape resize resize_as select "
        "set slice split split_with_sizes squeeze t transpose unbind unsafe_view unsqueeze view zeros_like",
        "Abs Cast CastLike Ceil Clip Compress Concat ConcatFromSequence Constant ConstantOfShape DepthToSpace Dropout "
        "Expand Flatten Floor Gather GatherElements GatherND GlobalMaxPool Identity Max MaxPool Min Neg Pad ReduceMax "
        "ReduceMin Relu Reshape Round SequenceAt Sign Slice SpaceToDepth Split Squeeze Tile TopK Transpose Trilu "
        "Unsqueeze Where",
    ),
    (
        Roundoff(Arithmetic.BASIC),
        "add copy div mul reciprocal rsub sqrt sub to_copy true_divide truediv",
        "Add Div Mul Reciprocal Sqrt Sub",
    ),
    (
        FUNCTION,
        "acos acosh asin atan atan2 cos cosh exp fmod log log10 log2 pow remainder rsqrt sin tan",
        "Acos Acosh Asin Atan Cos Cosh Exp Log Mod Pow Sin Tan",
    ),
    (
        Roundoff(Arithmetic.FUNCTION, _by_way_of_one),
        "erf erfc log_sigmoid log_sigmoid_forward logaddexp logaddexp2 sigmoid softplus tanh",
        "Erf Sigmoid Softplus Tanh",
    ),
    (Roundoff(Arithmetic.FUNCTION, _times_a_gate), "gelu mish silu", "BiasGelu FastGelu Gelu Mish QuickGelu Swish"),
    (Roundoff(Arithmetic.FUNCTION, _near_zero), "asinh atanh expm1 log1p sinh", "Asinh Atanh Sinh"),
    (Roundoff(Arithmetic.FUNCTION, _below_zero, slope=_the_result), "celu elu selu", "Celu Elu Selu"),
    (Roundoff(Arithmetic.FUNCTION, slope=_the_result), "leaky_relu", "LeakyRelu PRelu"),
    (Roundoff(Arithmetic.FUNCTION, slope=_the_ramp), "hardsigmoid hardswish", "HardSigmoid HardSwish"),
    (Roundoff(Arithmetic.FUNCTION, normalises=True), "safe_softmax softmax", "Softmax"),
    (
        Roundoff(Arithmetic.FUNCTION, _by_way_of_one, normalises=True),
        "log_softmax logcumsumexp logsumexp",
        "LogSoftmax ReduceLogSumExp",
    ),
    (
        Roundoff(Arithmetic.FUNCTION, _across_a_rounded_position),
        "grid_sampler grid_sampler_2d grid_sampler_3d upsample_bicubic2d upsample_bilinear2d upsample_linear1d "
        "upsample_trilinear3d",
        "GridSample Resize Upsample",
    ),
    (Roundoff(Arithmetic.SUM, _across_a_rounded_position), "upsample_bicubic2d_aa upsample_bilinear2d_aa", ""),
    (
        SUM,
        "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d cdist_forward "
        "col2im convolution_backward cumprod cumsum einsum embedding_bag embedding_bag_forward_only index_add "
        "linalg_vector_norm mean norm pdist_forward prod scaled_dot_product_flash_attention_for_cpu scatter_add "
        "scatter_reduce std sum var",
        "",
    ),
    (
        Roundoff(Arithmetic.SUM, stores_eps=True),
        "batch_norm group_norm instance_norm layer_norm native_batch_norm native_batch_norm_legit "
        "native_batch_norm_legit_no_training native_group_norm native_layer_norm rms_norm fused_rms_norm",
        "",
    ),
    (
        Roundoff(Arithmetic.SUM, _by_way_of_one),
        "gru gru_cell lstm lstm_cell mkldnn_rnn_layer rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell",
        "GRU LSTM RNN",
    ),
    (Roundoff(Arithmetic.SUM, is_fourier=True), "fft_c2c fft_c2r fft_r2c", ""),
    (Roundoff(Arithmetic.PRODUCT), "bmm dot linear matmul mm mv", "FusedGemm FusedMatMul Gemm MatMul"),
    (Roundoff(Arithmetic.PRODUCT, factor=1), "addmm addmv baddbmm", ""),
    (
        Roundoff(Arithmetic.CONVOLUTION),
        "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution mkldnn_convolution",
        "Conv ConvTranspose FusedConv",
    ),
    (
        Roundoff(Arithmetic.GRID),
        "affine_grid_generator arange bartlett_window blackman_window hamming_window hann_window kaiser_window "
        "linspace",
        "",
    ),
)
OF_TORCH = {name: roundoff for roundoff, names, _ in _ROWS for name in names.split()}
OF_ONNX = {name: roundoff for roundoff, _, names in _ROWS for name in names.split()}
