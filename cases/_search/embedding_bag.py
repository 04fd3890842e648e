"""EmbeddingBag."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    Draw,
    DrawFn,
    Tensor,
    layer,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)

ROWS = 5


@strategy
def embedding_bag(draw: DrawFn) -> Draw:
    mode, dtype = draw(one_of("sum", "mean", "max")), draw(one_of("int64", "int64", "int32"))
    offsets, last, empty, shape = None, None, False, draw(shapes(1, 2, empty=False))
    if len(shape) == 1:
        last = draw(FLAG)
        cuts = sorted(draw(st.lists(st.integers(0, shape[0]), max_size=3)))
        empty = len({0, *cuts, *shape}) < len(cuts) + 2
        values = (0, *cuts, *shape) if last else (0, *cuts)
        offsets = Tensor(shape=(len(values),), dtype=dtype, values=values)
    weights = draw(optional(tensors(shape))) if mode == "sum" else None
    options = {"mode": mode, "include_last_offset": last, "padding_idx": draw(one_of(None, None, None, None, 0, -1))}
    bag = layer("EmbeddingBag", num_embeddings=ROWS, embedding_dim=draw(st.integers(1, 3)), **options)
    x = draw(tensors(shape, dtype, low=0, high=ROWS - 1))
    return bag(x, offsets=offsets, per_sample_weights=weights).noting(empty_bag=empty)
