"""Adaptive pooling."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    FLOATS,
    Draw,
    DrawFn,
    dynamic_axes,
    functional,
    images,
    one_of,
    per_axis,
    strategy,
    tensors,
)


@strategy
def adaptive_pool(draw: DrawFn) -> Draw:
    dims, kind = draw(st.integers(1, 3)), draw(one_of("avg", "max"))
    shape = draw(images(dims))[draw(one_of(0, 0, 0, 1)) :]  # with or without a batch
    divisors = [one_of(*(each for each in range(1, size + 1) if size % each == 0)) for size in shape[-dims:]]
    size = draw(st.tuples(*divisors) | per_axis(dims, 1, 5))
    indices = draw(FLAG) if kind == "max" else None
    # Which of two equal values gives the index is unspecified.
    x = draw(tensors(shape, distinct=True) if indices else tensors(shape, draw(FLOATS)))
    pool = functional(f"adaptive_{kind}_pool{dims}d", x, output_size=size, return_indices=indices)
    return pool.noting(unbatched=len(shape) == dims + 1).resized(draw(dynamic_axes([0, -1])))
