"""Which runtimes were seen to overflow inside which float16 nodes. tests/given/test_sums.py holds them to it."""

from harness.facts.ranges import Quantity, Watched

WEBGPU, ARM = "ort:webgpu", "ort-arm64"
TARGETS = (WEBGPU, ARM)

_PRODUCTS = [(operator, Quantity.PARTIAL_SUM) for operator in ("MatMul", "Gemm", "Conv")]
_POOLS = [("AveragePool", Quantity.SUM), ("GlobalAveragePool", Quantity.SUM)]
_SEEN = {
    WEBGPU: {
        *_PRODUCTS,
        *_POOLS,
        ("Einsum", Quantity.PARTIAL_SUM),
        ("ConvTranspose", Quantity.PARTIAL_SUM),
        ("ReduceMean", Quantity.SUM),
        ("ReduceL2", Quantity.SQUARES),
        ("ReduceLogSum", Quantity.SUM),
        ("ReduceLogSumExp", Quantity.EXPONENTIALS),
        ("GroupNormalization", Quantity.SQUARES),
        ("Softmax", Quantity.EXPONENTIALS),
        ("LogSoftmax", Quantity.EXPONENTIALS),
        ("SkipLayerNormalization", Quantity.RESIDUAL),
        ("SkipSimplifiedLayerNormalization", Quantity.RESIDUAL),
        *((operator, Quantity.RESULT) for operator in ("Mul", "Pow", "ReduceSum", "ReduceL1", "ReduceSumSquare")),
    },
    ARM: {*_PRODUCTS, *_POOLS, ("Softmax", Quantity.EXPONENTIALS)},
}
# From these opsets on, the target has no kernel of its own for the node.
_LACKED_FROM = {(WEBGPU, "GlobalAveragePool"): 22, (WEBGPU, "ConvTranspose"): 22, (ARM, "AveragePool"): 22}


def shown_by(watched: Watched, opset: int) -> tuple[str, ...]:
    """Return the runtimes that hold this quantity in float16."""
    return tuple(
        target
        for target in TARGETS
        if (watched.operator, watched.quantity) in _SEEN[target]
        and opset < _LACKED_FROM.get((target, watched.operator), opset + 1)
    )
