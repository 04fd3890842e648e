"""Losses."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    FLOATS,
    Draw,
    DrawFn,
    functional,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)

REDUCTION = one_of(None, "sum", "none")


@strategy
def classification(draw: DrawFn) -> Draw:
    kind, (batch, classes, *rest) = draw(one_of("cross_entropy", "nll_loss")), draw(shapes(2, 3, empty=False))
    x = draw(tensors((batch, classes, *rest), draw(FLOATS)))
    target = draw(tensors((batch, *rest), "int64", low=0, high=classes - 1))
    weight = draw(optional(tensors((classes,), x.dtype, low=0.5, constant=True, finite=True)))
    smoothing = draw(one_of(None, 0.25)) if kind == "cross_entropy" else None
    options = {"weight": weight, "ignore_index": draw(one_of(None, 0, 1)), "label_smoothing": smoothing}
    return functional(kind, x, target, **options, reduction=draw(REDUCTION))


@strategy
def regression(draw: DrawFn) -> Draw:
    kind = draw(one_of("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "soft_margin_loss"))
    values, knee = (
        tensors(draw(shapes(0, 2)), draw(FLOATS)),
        {"smooth_l1_loss": "beta", "huber_loss": "delta"}.get(kind),
    )
    options = {knee: draw(one_of(None, 0.5, 2.0))} if knee else {}
    return functional(kind, draw(values), draw(values), **options, reduction=draw(REDUCTION))


@strategy
def probabilities(draw: DrawFn) -> Draw:
    kind, shape = draw(one_of("binary_cross_entropy_with_logits", "kl_div")), draw(shapes(1, 2))
    reach = draw(one_of(3, 3, 50))
    x, target = draw(tensors(shape, low=-reach, high=reach)), draw(tensors(shape, low=0, high=1, finite=True))
    if kind == "kl_div":
        return functional(kind, x, target, log_target=draw(FLAG), reduction=draw(REDUCTION | st.just("batchmean")))
    weights = optional(tensors(shape[-1:], low=0.5, constant=True, finite=True))
    return functional(kind, x, target, weight=draw(weights), pos_weight=draw(weights), reduction=draw(REDUCTION))
