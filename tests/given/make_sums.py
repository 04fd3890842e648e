"""Write graphs whose sums pass float16's range, each in float32 and in float16, with their inputs.

sums.json holds, for each graph, the quantity and the size that numpy finds in each node that is at risk.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

EXPECTED = {}


def full(value, *shape):
    return np.full(shape, float(value))


def halves(count):
    """Ones, and then as many that nearly cancel them."""
    return np.repeat([1, -0.96875], count // 2)


def turns(count):
    return np.tile([1.0, -1.0], count // 2)


def node(operator, x, *weights, past=None, domain="", **attributes):
    return operator, x, list(map(np.asarray, weights)), past, domain, attributes


def write(name, opset, **nodes):
    np.savez(f"{name}.npz", **{f"{key} x": one[1].astype("f4") for key, one in nodes.items()})
    EXPECTED[name] = {key: one[3] for key, one in nodes.items() if one[3]}
    for suffix, dtype in (("", np.dtype("f4")), (" half", np.dtype("f2"))):
        graph, kind = helper.make_graph([], name, [], []), helper.np_dtype_to_tensor_dtype(dtype)
        for key, (operator, x, weights, _, domain, attributes) in nodes.items():
            inputs = [f"{key} x", *(f"{key} {at}" for at in range(len(weights)))]
            for weight, its in zip(weights, inputs[1:], strict=True):
                typed = weight.astype(dtype) if weight.dtype.kind == "f" else weight
                graph.initializer.append(numpy_helper.from_array(typed, its))
            given = {its: value for its, value in attributes.items() if suffix or its != "stash_type"}
            graph.node.append(helper.make_node(operator, inputs, [key], key, domain=domain, **given))
            graph.input.append(helper.make_tensor_value_info(inputs[0], kind, x.shape))
            graph.output.append(helper.make_tensor_value_info(key, kind, None))
        imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=imports), f"{name}{suffix}.onnx")


PARTIAL, SQUARES, EXPONENTIALS = "partial sum", "sum of squares", "sum of exponentials"
rows, wide, ones = full(512, 4, 1024), full(30, 4, 1024) * turns(1024), full(1, 1024)
matrix, image, plane = halves(1024)[:, None] * full(1, 8), full(2048, 1, 256, 4, 4), full(20, 1, 4, 64, 64)
filters, skip = halves(256)[:, None, None] * full(1, 8, 1, 3, 3), full(40000, 1, 4, 64) + 4096 * turns(64)
residual = "sum of the input and the skip", 2 * float(np.float32(skip).max())

write(
    "loud",
    18,
    mean=node("ReduceMean", full(20, 2, 8192), [1], past=("sum", 20 * 8192)),
    total=node("ReduceSum", full(2048, 2, 128) * halves(128), [-1], past=(PARTIAL, 2048 * 64)),
    product=node("ReduceProd", np.array([[512, 512, 1 / 64]]), past=("partial product", 512**2)),
    length=node("ReduceL2", wide, [1], past=(SQUARES, 900 * 1024)),
    log_sum=node("ReduceLogSum", rows, [1], past=("sum", 512 * 1024)),
    log_sum_exp=node("ReduceLogSumExp", full(20, 2, 64), [1], past=(EXPONENTIALS, 64 * np.exp(20))),
    whole_pool=node("GlobalAveragePool", plane, past=("sum", 20 * 4096)),
    pool=node("AveragePool", full(2048, 1, 4, 14, 14), kernel_shape=[7, 7], past=("sum", 2048 * 49)),
    lp_pool=node("LpPool", plane, kernel_shape=[8, 8], p=3, past=("sum of powers", 8000 * 64)),
    layer=node("LayerNormalization", wide, ones, stash_type=10, past=(SQUARES, 900 * 1024)),
    instance=node("InstanceNormalization", wide[None], full(1, 4), full(0, 4), past=(SQUARES, 900 * 1024)),
    unit=node("LpNormalization", wide, past=(SQUARES, 900 * 1024)),
    skip=node("SkipLayerNormalization", skip, skip, full(1, 64), domain="com.microsoft", past=residual),
    rms_skip=node("SkipSimplifiedLayerNormalization", skip, skip, full(1, 64), domain="com.microsoft", past=residual),
    matmul=node("MatMul", rows, matrix, past=(PARTIAL, 512 * 512)),
    gemm=node("Gemm", rows.T, full(1, 1024, 8), transA=1, alpha=1 / 64, past=(PARTIAL, 512 * 1024)),
    einsum=node("Einsum", rows, matrix, equation="...k,kj->...j", past=(PARTIAL, 512 * 512)),
    conv=node("Conv", image, filters[..., :1, :1], past=(PARTIAL, 2048 * 128)),
    transposed=node("ConvTranspose", image, filters[..., :1, :1].swapaxes(0, 1), past=(PARTIAL, 2048 * 128)),
    softmax=node("Softmax", full(0, 1, 100000), past=(EXPONENTIALS, 100000)),
    log_softmax=node("LogSoftmax", full(0, 1, 100000), past=(EXPONENTIALS, 100000)),
    # These get no warning: their terms cancel as they come, or ONNX has them add in float32.
    turning_matmul=node("MatMul", rows, turns(1024)[:, None] * full(1, 8) + 2**-6),
    turning_total=node("ReduceSum", rows * turns(1024) + 1, [1]),
    stashed=node("LayerNormalization", wide, ones),
    stashed_rms=node("SimplifiedLayerNormalization", wide, ones),
    stashed_skip=node("SkipLayerNormalization", wide[None], wide[None], ones, domain="com.microsoft"),
    peaked=node("Softmax", np.eye(1, 100000) * 20),
    just_under=node("ReduceMean", full(16, 2, 4094), [1]),
)
write(
    "new",
    23,
    whole_pool=node("GlobalAveragePool", plane, past=("sum", 20 * 4096)),
    rms=node("RMSNormalization", wide, ones, stash_type=10, past=(SQUARES, 900 * 1024)),
    group=node(
        "GroupNormalization", wide[None], ones[:4], ones[:4], num_groups=2, stash_type=10, past=(SQUARES, 900 * 2048)
    ),
    standard=node("MeanVarianceNormalization", wide[None, ..., None], past=(SQUARES, 900 * 1024)),
    stashed_rms=node("RMSNormalization", wide, ones),
)
write(
    "old",
    11,
    mean=node("ReduceMean", full(2048, 2, 128) * halves(128), axes=[1], past=(PARTIAL, 2048 * 64)),
    softmax=node("Softmax", full(0, 1, 100, 1000), past=(EXPONENTIALS, 100000)),
)
write("mean", 18, mean=node("ReduceMean", full(20, 2, 8192), [1]))
write("length", 18, length=node("ReduceL2", full(1, 2, 8192), [1]))
Path("sums.json").write_text(json.dumps(EXPECTED))
