"""Tensors as Python source."""

import base64
import math
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.facts import STRING, Feed
from harness.graphs.feeding import loaded

MOST_SPELT = 512  # elements; more are packed
MOST_BYTES = 8 << 20
_UNPACK = """\
def unpack(text, dtype, shape):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape).copy()


"""


class TooLargeError(Exception):
    """A tensor is too large to stand in a script."""


def of_numpy(feed: Feed) -> str:
    array = loaded(feed)
    if feed.dtype == STRING:
        return f"np.array({array.tolist()!a}, object){_reshaped(array)}"
    if feed.dtype == "bfloat16":
        return f"{_packed(array)}.view(ml_dtypes.bfloat16)"
    return _packed(array) if array.size > MOST_SPELT else f'np.array({_spelt(array)}, "{feed.dtype}"){_reshaped(array)}'


def of_torch(feeds: Sequence[Feed], longest: int | None = None) -> list[str]:
    """One tensor as each example has it. Axes that are the same in all are cropped to `longest`."""
    fixed = [len(set(sizes)) == 1 for sizes in zip(*(feed.shape for feed in feeds), strict=False)]
    crop = tuple(slice(longest if same else None) for same in fixed)
    return [_torch(loaded(feed)[(*crop, ...)], feed.dtype) for feed in feeds]


def preamble(text: str, *imports: str) -> str:
    """`imports`, and whatever the literals in `text` need."""
    packed = "unpack(" in text
    standard = ["import base64", "import zlib", ""] if packed else []
    others = ["import ml_dtypes"] if "ml_dtypes." in text else []
    if packed or "np." in text:
        others.append("import numpy as np")
    return "\n".join([*standard, *dict.fromkeys([*others, *imports])]) + "\n\n\n" + (_UNPACK if packed else "")


def _torch(array: NDArray[Any], dtype: str) -> str:
    if array.size > MOST_SPELT:
        return f"torch.from_numpy({_packed(array)})" + (".view(torch.bfloat16)" if dtype == "bfloat16" else "")
    if dtype == "bfloat16":
        array = np.asarray(array.astype(np.int32) << 16).view(np.float32)
    return f"torch.tensor({_spelt(array)}, dtype=torch.{dtype}){_reshaped(array)}"


def _spelt(array: NDArray[Any]) -> str:
    if array.ndim:
        return f"[{', '.join(_spelt(np.asarray(row)) for row in array)}]"
    if array.dtype.kind == "c":
        return f"complex({_spelt(np.asarray(array.real))}, {_spelt(np.asarray(array.imag))})"
    return re.sub(r"^(-?inf|nan)$", r'float("\1")', str(array[()]))  # the shortest digits that give it back


def _reshaped(array: NDArray[Any]) -> str:
    """Nested lists lose the axes after an empty one."""
    return "" if math.prod(array.shape) else f".reshape({array.shape})"


def _packed(array: NDArray[Any]) -> str:
    if array.nbytes > MOST_BYTES:
        raise TooLargeError
    return f'unpack("{base64.b64encode(zlib.compress(array.tobytes())).decode()}", "{array.dtype}", {array.shape})'
