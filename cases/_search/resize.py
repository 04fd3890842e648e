"""Resizing and sampling."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    FLOATS,
    Draw,
    DrawFn,
    Tensor,
    dynamic_axes,
    functional,
    images,
    one_of,
    optional,
    per_axis,
    shapes,
    strategy,
    tensors,
)


@strategy
def interpolate(draw: DrawFn) -> Draw:
    dims = draw(st.integers(1, 3))
    smooth = (["linear"], ["bilinear", "bicubic"], ["trilinear"])[dims - 1]
    mode = draw(one_of("nearest", *smooth, "nearest-exact", "area"))
    factor = draw(optional(one_of(2.0, 0.5, 1.5, 0.75, 1.0, 2.25)))
    size, recompute = (None, draw(FLAG)) if factor else (draw(per_axis(dims, 1, 8)), None)
    target = {"size": size, "scale_factor": factor, "recompute_scale_factor": recompute}
    corners = draw(FLAG) if mode in smooth else None
    antialias = draw(FLAG) if mode in smooth and dims == 2 else None
    x = draw(tensors(draw(images(dims)), draw(FLOATS)))
    resized = functional("interpolate", x, mode=mode, **target, align_corners=corners, antialias=antialias)
    return resized.resized(draw(dynamic_axes([0, -1])))


@strategy
def grid_sample(draw: DrawFn) -> Draw:
    dims = draw(st.integers(2, 3))
    mode = draw(one_of(None, "nearest", *["bicubic"] * (dims == 2)))
    x = draw(tensors(draw(images(dims))))
    shape = (x.shape[0], *draw(shapes(dims, dims, empty=False)), dims)
    # Halfway between two pixels, which is the nearest depends on rounding.
    points = st.lists(st.integers(-15, 15).map(lambda at: round(at / 10 + 0.013, 3)), min_size=1, max_size=6)
    grid = Tensor(shape=shape, values=tuple(draw(points)))
    padding = draw(one_of(None, "border", "reflection"))
    return functional("grid_sample", x, grid, mode=mode, padding_mode=padding, align_corners=draw(st.booleans()))


@strategy
def pixel_shuffle(draw: DrawFn) -> Draw:
    factor, (*batch, channels, height, width) = draw(st.integers(1, 3)), draw(shapes(3, 4, empty=False))
    if draw(st.booleans()):
        x = draw(tensors((*batch[:1], min(channels, 2), height * factor, width * factor)))
        return functional("pixel_unshuffle", x, downscale_factor=factor)
    x = draw(tensors((*batch[:1], min(channels, 2) * factor**2, height, width)))
    return functional("pixel_shuffle", x, upscale_factor=factor)
