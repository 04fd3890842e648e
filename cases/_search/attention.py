"""Scaled dot-product attention."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    FLOATS,
    Draw,
    DrawFn,
    batches,
    functional,
    one_of,
    optional,
    strategy,
    tensors,
)


@strategy
def attention(draw: DrawFn) -> Draw:
    batch, heads, queries, keys, width = draw(batches()), *(draw(st.integers(1, 3)) for _ in range(4))
    dtype, grouped = draw(FLOATS), draw(one_of(None, None, True))
    query = draw(tensors((batch, heads * (2 if grouped else 1), queries, width), dtype))
    key, value = (draw(tensors((batch, heads, keys, size), dtype)) for size in (width, draw(st.integers(1, 3))))
    mask = draw(optional(tensors(draw(one_of((queries, keys), (batch, 1, 1, keys))), draw(one_of("bool", dtype)))))
    options = {"is_causal": None if mask else draw(FLAG), "scale": draw(one_of(None, 0.25, 2.0)), "enable_gqa": grouped}
    return functional("scaled_dot_product_attention", query, key, value, attn_mask=mask, **options)
