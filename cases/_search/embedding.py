"""Embeddings and one-hot vectors."""

from hypothesis import strategies as st

from harness.search.strategies import (
    Draw,
    DrawFn,
    functional,
    layer,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)

ROWS = 5


@strategy
def embedding(draw: DrawFn) -> Draw:
    x = draw(tensors(draw(shapes(0, 3)), draw(one_of("int64", "int32")), low=0, high=ROWS - 1))
    options = {"padding_idx": draw(optional(st.integers(-2, 2))), "max_norm": draw(one_of(None, None, 0.5))}
    norm = draw(one_of(None, 1.0)) if options["max_norm"] else None
    return layer("Embedding", num_embeddings=ROWS, embedding_dim=draw(st.integers(1, 3)), **options, norm_type=norm)(x)


@strategy
def one_hot(draw: DrawFn) -> Draw:
    classes = draw(st.integers(1, 4))
    return functional(
        "one_hot", draw(tensors(draw(shapes(0, 2)), "int64", low=0, high=classes - 1)), num_classes=classes
    )
