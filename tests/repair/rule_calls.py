"""Prints, by operator, where its rule and torch differ on calls with every option. It runs beside the newest torch."""

import itertools
import json

import torch
from torch import nn

from harness.workers.fixes.repair import calls, operators

torch.manual_seed(0)
torch.set_num_threads(1)
tensor, randn, BOTH = torch.tensor, torch.randn, (False, True)
HARD = tensor([-200.0, -30.0, -1.0, -0.0, 0.0, 0.5, 7.0, 200.0, torch.inf, -torch.inf, torch.nan])
FINITE = HARD[:8]
GAPS = tensor([[1.0, torch.nan, 2.0, 0.0], [3.0, 5.0, 4.0, -1.0], [9.0, 8.0, 6.0, 7.0]])
SIGNED, REPEATED = tensor([[-2], [1]]), tensor([1, -2, 1])


def single_elements():
    yield from ((name, HARD) for name in ("relu", "relu6", "log_sigmoid"))
    yield from ((name, HARD, -2.0, 3.0) for name in ("clamp", "clip", "hardtanh"))
    yield from ((name, HARD, 0.25) for name in ("clamp_min", "clamp_max"))
    yield from ((name, HARD, HARD[:, None]) for name in ("maximum", "minimum", "fmax", "fmin"))
    yield from ((name, FINITE, FINITE[:, None]) for name in ("atan2", "arctan2", "hypot", "logaddexp"))
    yield "atan2", tensor([0, 0, -2]), tensor([-1, 0, 3])
    yield "angle", tensor([-1, 0, 2])
    yield "logsumexp", tensor([[0, 0], [1, 5]]), [1]
    yield "softplus", HARD, 2.0, 0.5
    yield "log1p", torch.cat([HARD, tensor([1e-10, 3e38])])
    yield from ((name, torch.cat([HARD, tensor([1e-10])])) for name in ("expm1", "special_expm1"))
    yield "signbit", HARD[:-1]
    yield "copysign.Tensor", FINITE, FINITE[:, None]
    yield "col2im", randn(2, 12, 12), [7, 8], [2, 3], [2, 1], [1, 0], [2, 2]
    yield "col2im", randn(4, 9), [4, 4], [2, 2], [1, 1], [0, 0], [1, 1]
    yield "pow.Tensor_Scalar", HARD, 2
    pairs = tensor([-7, 7, -9, -(2**63)]), tensor([2, -2, -1, -1])
    yield "floor_divide", *pairs
    yield "div.Tensor_mode", *pairs, "floor"
    yield "div.Tensor_mode", tensor([-7, 7, -9, -1, 2**62 + 1]), tensor([2, -2, 3, 5, 3]), "trunc"


def matrices():
    needs_pivots = torch.stack([tensor([[0.0, 2, 1], [1, 0, 3], [4, 1, 0]]), randn(3, 3) + 3 * torch.eye(3)])
    yield from ((name, needs_pivots) for name in ("inverse", "linalg_inv", "linalg_det"))
    yield "det", tensor([[0.0, 1, 2], [0, 3, 4], [0, 5, 7]])
    yield from (("linalg_solve", needs_pivots, right) for right in (randn(3), randn(2, 3), randn(3, 2)))


def indices():
    yield "put", randn(3, 4), tensor([1, -11, 5]), randn(3), True
    yield "index_add", randn(3, 4), -1, tensor([1, 1, 0]), randn(3, 3), 2
    yield from (("squeeze.dims", randn(1, 3, 1), axes) for axes in ([1], [0, 1, -1]))
    yield "index.Tensor", randn(3, 4, 5), [SIGNED, None, REPEATED]
    for reduce, include_self in (("mean", True), *((name, False) for name in ("mean", "sum", "prod", "amax", "amin"))):
        yield "scatter_reduce.two", randn(4), 0, tensor([1, 1, 3]), randn(3), reduce, include_self
    yield "pad", randn(2, 3, 4), [-1, 2, 1, 0], "constant", None
    yield from (("pad", randn(2, 3, 4), [3, 2, 1, 0], mode, None) for mode in ("reflect", "replicate", "circular"))
    yield "index_put", randn(3, 4), [None, REPEATED], randn(3), True
    yield "index_put", randn(3, 4), [tensor([True, False, True])], randn(4), False
    yield "conv2d.padding", randn(1, 2, 7, 6), randn(3, 2, 2, 3), randn(3), [1, 1], "same", [3, 2]
    yield "masked_select", randn(2, 1), randn(2, 3) > 0
    yield from (("roll", randn(3, 4), *given) for given in (([7, -5], [0, 1]), ([14], [])))
    yield from (("diagonal", GAPS.expand(2, 3, 4), *given) for given in ((0, 1, 2), (1, -1, 0), (-2, 1, 2), (9, 0, 1)))
    yield "constant_pad_nd", randn(3), [2, -1], 1.5


def orderings():
    for axis, keep in itertools.product((0, -1), BOTH):
        yield from ((f"{name}.dim", GAPS, axis, keep) for name in ("max", "min", "median"))
        yield from ((name, GAPS, [axis], keep) for name in ("amax", "amin"))
        yield from ((name, randn(3, 4), axis, keep) for name in ("sort", "argsort"))
    yield from itertools.product(("max", "min", "median"), (GAPS, GAPS[1:]))
    yield "_unique2", tensor([[3, 1], [3, -2]]), True, True, True


def reductions():
    yield "cumsum", tensor([2**31 - 1, 5], dtype=torch.int32), 0
    yield from ((f"{name}.dim", tensor([[0.5, 0], [1, -1]]), 1) for name in ("any", "all"))
    yield from ((f"{name}.int", randn(3, 4), 1, torch.float64) for name in ("softmax", "log_softmax"))
    yield "logcumsumexp", FINITE.reshape(2, 4), 0
    yield "cosine_similarity", randn(3, 4) * 1e-5, randn(1, 4) * 1e-9
    for p in (1.0, 3.0):
        yield "pairwise_distance", randn(3, 4), randn(3, 4), p, 0.5
        yield "cdist", randn(3, 4), randn(2, 4), p
    yield "rms_norm", randn(3, 2, 4), [2, 4], randn(2, 4)
    yield "batch_norm", randn(3, 2, 4), randn(2), randn(2), None, None, True, 0.1, 1e-5, False


def pools():
    for dims in (1, 2, 3):
        image = randn(1, 2, *[7, 5, 6][:dims])
        yield from ((f"adaptive_{kind}_pool{dims}d", image, [3] * dims) for kind in ("max", "avg"))
        for ceil_mode, padded in itertools.product(BOTH, BOTH):
            window = [3] * dims, [2] * dims, [1] * dims
            yield f"max_pool{dims}d_with_indices", image, *window, [1 + padded] * dims, ceil_mode
            yield f"avg_pool{dims}d", image, *window, ceil_mode, padded, *([3] if dims == 2 and padded else [])


def losses():
    scores, classes = randn(2, 4, 3), tensor([[0, 2, 3], [1, 2, 0]])
    for weight, reduction in itertools.product((None, torch.rand(4)), range(3)):
        yield "cross_entropy_loss", scores, classes, weight, reduction, 2, 0.2
        yield "cross_entropy_loss", scores, randn(2, 4, 3).softmax(1), weight, reduction, -100, 0.2
        yield "cross_entropy_loss", randn(4), tensor(1), weight, reduction
        yield "nll_loss_nd", scores, classes, weight, reduction, 2
        yield "nll_loss", randn(3, 4), classes[0], weight, reduction, 2
        yield "binary_cross_entropy_with_logits", FINITE.reshape(2, 4), torch.rand(2, 4), weight, weight, reduction


def layers():
    for bias, both_ways, projection in itertools.product(BOTH, BOTH, (0, 2)):
        runs, settings = 2 + 2 * both_ways, (bias, 2, 0.0, False, both_ways, bias)
        lstm = nn.LSTM(3, 4, 2, bias, bidirectional=both_ways, proj_size=projection)
        state = [randn(runs, 3, projection or 4), randn(runs, 3, 4)]
        yield "lstm.input", randn(3, 3, 3), state, list(lstm.parameters()), *settings
        gru = nn.GRU(3, 4, 2, bias, bidirectional=both_ways)
        yield "gru.input", randn(3, 3, 3), state[1], list(gru.parameters()), *settings
    heads, blind = (randn(1, 4, 3, 4), randn(1, 2, 5, 4), randn(1, 2, 5, 6)), torch.ones(3, 5).tril(-1)
    for mask, causal in ((None, False), (None, True), (blind > 0, False), (blind.log(), False)):
        yield "scaled_dot_product_attention", *heads, mask, 0.0, causal, 0.3 if causal else None, True


def resizes():
    for dims, linear in enumerate(("linear", "bilinear", "trilinear"), 1):
        image, size, scales = randn(1, 2, *[4, 9, 5][:dims]), [7, 4, 3][:dims], [1.7, 0.6, 2.0][:dims]
        for name in (f"upsample_nearest{dims}d", f"_upsample_nearest_exact{dims}d"):
            yield f"{name}.vec", image, None, scales
            yield name, image, size
        others = ["upsample_bicubic2d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"] * (dims == 2)
        for name, corners in itertools.product([f"upsample_{linear}{dims}d", *others], BOTH):
            yield f"{name}.vec", image, None, corners, scales
            yield name, image, size, corners


def difference(name, overload, given):
    slots = []

    def described(value):
        if isinstance(value, list):
            return list(map(described, value))
        if not torch.is_tensor(value):
            return value
        slots.append(value.detach())
        return {"slot": len(slots) - 1, "as": calls.TENSOR}

    schema = operators.find(name, overload).schema
    given = [*given, *(each.default_value for each in schema.arguments[len(given) :])]
    call = {
        "operator": name,
        "overload": overload,
        "arguments": dict(zip((each.name for each in schema.arguments), described(given), strict=True)),
        "slots": [{"shape": each.shape} for each in slots],
        "outputs": list(range(len(schema.returns))),
    }
    try:
        for ours, theirs in zip(calls.run(dict(call, rule=True), slots), calls.run(call, slots), strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            assert ours.allclose(theirs, rtol=1e-5, atol=1e-5, equal_nan=True), (ours, theirs)
    except (AssertionError, NotImplementedError, RuntimeError) as error:
        return [f"{overload} with {call['arguments']}: {error!r}"]
    return []


if __name__ == "__main__":
    found = {}
    families = (single_elements, matrices, indices, orderings, reductions, pools, losses, layers, resizes)
    for spelling, *given in itertools.chain(*(family() for family in families)):
        name, _, overload = spelling.partition(".")
        found.setdefault(name, []).extend(difference(name, overload, given))
    print(json.dumps(found))
