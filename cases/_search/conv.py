"""Convolutions, and their parts."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLOATS,
    Draw,
    DrawFn,
    Options,
    dynamic_axes,
    functional,
    images,
    layer,
    one_of,
    optional,
    per_axis,
    strategy,
    tensors,
)


@strategy
def conv(draw: DrawFn) -> Draw:
    dims, transposed, groups = draw(st.integers(1, 3)), draw(st.booleans()), draw(one_of(None, 2))
    channels = [(groups or 1) * draw(st.integers(1, 2)) for _ in range(2)]
    options: Options = {"kernel_size": draw(per_axis(dims, 1, 3)), "groups": groups}
    options.update(dilation=draw(optional(per_axis(dims, 1, 2))), bias=draw(one_of(None, False)))
    padding = draw(
        optional(per_axis(dims, 0, 2)) if transposed else optional(per_axis(dims, 0, 2) | one_of("same", "valid"))
    )
    stride = None if padding == "same" else draw(optional(per_axis(dims, 1, 3)))
    if transposed:
        options["output_padding"] = draw(optional(per_axis(dims, 0, 1))) if stride else None
    elif padding:
        options["padding_mode"] = draw(one_of(None, "reflect", "replicate", "circular"))
    kind = f"Conv{'Transpose' * transposed}{dims}d"
    made = layer(kind, in_channels=channels[0], out_channels=channels[1], stride=stride, padding=padding, **options)
    x = draw(tensors(draw(images(dims, smallest=3, channels=channels[0])), draw(FLOATS)))
    return made(x).resized(draw(dynamic_axes([0, -1])))


@strategy
def unfold(draw: DrawFn) -> Draw:
    window = {
        name: draw(optional(per_axis(2, low, 2))) for name, low in (("dilation", 1), ("padding", 0), ("stride", 1))
    }
    x = draw(tensors(draw(images(2, smallest=3))))
    return functional("unfold", x, kernel_size=draw(per_axis(2, 1, 3)), **window).resized(draw(dynamic_axes([0, -1])))
