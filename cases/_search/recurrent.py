"""Recurrent layers."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    Draw,
    DrawFn,
    layer,
    one_of,
    strategy,
    tensors,
)


@strategy
def recurrent(draw: DrawFn) -> Draw:
    kind, width, hidden = draw(one_of("RNN", "GRU", "LSTM")), draw(st.integers(1, 3)), draw(st.integers(1, 3))
    options = {
        "num_layers": draw(one_of(None, 2)),
        "bias": draw(one_of(None, False)),
        "batch_first": draw(FLAG),
        "bidirectional": draw(FLAG),
        "nonlinearity": draw(one_of(None, "relu")) if kind == "RNN" else None,
        "proj_size": draw(one_of(None, 1)) if kind == "LSTM" and hidden > 1 else None,
    }
    steps = draw(st.lists(st.integers(1, 3), min_size=1, max_size=2))  # with or without a batch
    return layer(kind, input_size=width, hidden_size=hidden, **options)(draw(tensors((*steps, width))))
