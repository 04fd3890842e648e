"""The equivalent for a call whose values an exporter gets right, and whose dtype or rank it gets wrong."""

from __future__ import annotations

from typing import Any, Callable


def restated(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Make the call, and tell the exporter the dtype of its result, and the shape of one that is a single element."""
    result = function(*args, **kwargs)
    if all(size == 1 for size in result.shape):
        result = result.reshape([1] * result.dim())
    return result.to(result.dtype, copy=True)
