"""How far two answers of a few operators may be apart, where eager's own rounding error is not at hand."""

_RELATIVE = {"float64": 1e-9, "float32": 5e-5, "float16": 1e-2, "bfloat16": 5e-2}


def relative_tolerance(dtype: str) -> float:
    """Of an element's size plus the median size in its tensor. 0 for integers."""
    return _RELATIVE.get(dtype, 0.0)
