"""Normalisation."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLOATS,
    Draw,
    DrawFn,
    axes,
    dynamic_axes,
    functional,
    images,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)

EPS = one_of(None, 0.125, 2.0)


@strategy
def channel_norm(draw: DrawFn) -> Draw:
    kind, shape, dtype = (
        draw(one_of("batch_norm", "instance_norm")),
        draw(images(draw(st.integers(1, 3)))),
        draw(FLOATS),
    )
    vector = tensors(shape[1:2], dtype, constant=True, finite=True)
    options = {"weight": draw(optional(vector)), "bias": draw(optional(vector)), "eps": draw(EPS)}
    if kind == "batch_norm" or draw(st.booleans()):
        variance = draw(tensors(shape[1:2], dtype, constant=True, finite=True, low=0.5))
        options.update(running_mean=draw(vector), running_var=variance)
    stored = {"use_input_stats": False} if kind == "instance_norm" and "running_var" in options else {}
    return functional(kind, draw(tensors(shape, dtype)), **options, **stored).resized(draw(dynamic_axes([0, -1])))


@strategy
def layer_norm(draw: DrawFn) -> Draw:
    kind, shape, dtype = draw(one_of("layer_norm", "rms_norm")), draw(shapes(1, 4)), draw(FLOATS)
    last = shape[-draw(st.integers(1, len(shape))) :]
    affine = optional(tensors(last, dtype, constant=True, finite=True))
    options = {"weight": draw(affine), "bias": draw(affine) if kind == "layer_norm" else None, "eps": draw(EPS)}
    return functional(kind, draw(tensors(shape, dtype)), normalized_shape=last, **options)


@strategy
def normalize(draw: DrawFn) -> Draw:
    x = draw(tensors(draw(shapes(2, 3)), draw(FLOATS)))
    if draw(st.booleans()):
        options = {"alpha": draw(one_of(None, 0.5)), "beta": draw(one_of(None, 1.0)), "k": draw(one_of(None, 2.0))}
        return functional(
            "local_response_norm", draw(tensors(draw(images(2)))), size=draw(st.integers(1, 4)), **options
        )
    power = draw(one_of(None, 1, 3, float("inf")))
    return functional("normalize", x, p=power, dim=draw(optional(axes(x.shape))), eps=draw(EPS))
