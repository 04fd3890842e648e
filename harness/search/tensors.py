"""A drawn tensor is a few choices that stand for all its values, so that shrinking it takes few runs."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence

from msgspec import Struct

PLAIN_DTYPE = "float32"
LARGE = 10  # beyond this, a float is in the range where exponentials saturate
_LINE = 100


class Tensor(Struct, frozen=True, kw_only=True):
    shape: tuple[int, ...]
    dtype: str = PLAIN_DTYPE
    low: float = -3
    high: float = 3  # included
    seed: int = 0
    halves: bool = False  # floats are multiples of 0.5, which brings ties, zeros and points of rounding
    distinct: bool = False
    nonzero: bool = False
    non_finite: str | None = None  # "nan", "inf" or "-inf", for every third value
    values: tuple[float, ...] | None = None  # in place of drawn ones, repeated to fill the shape
    constant: bool = False  # a part of the model, and no input

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def traits(self) -> list[str]:
        """Return what sets this tensor apart from an ordinary float32 one."""
        found = {
            "integer": "int" in self.dtype,
            self.dtype: self.dtype not in (PLAIN_DTYPE, "int64"),
            "0-d": not self.shape,
            "empty": not self.size,
            "large": self.is_float and max(-self.low, self.high) > LARGE,
            str(self.non_finite): self.non_finite is not None,
        }
        return [trait for trait, holds in found.items() if holds]

    def source(self, indent: str) -> str:
        """Write the tensor as a literal, since torch's generators differ between releases.

        `indent` is the indentation of the statement that holds it.
        """
        dtype = "" if self.dtype in (PLAIN_DTYPE, "int64", "bool") and self.size else f", dtype=torch.{self.dtype}"
        if not self.size:
            return f"torch.zeros({self.shape}{dtype})"
        words = [self._spelt(value) for value in itertools.islice(self._values(), self.size)]
        if len(nested := _nested(words, self.shape)) <= _LINE - 30:
            return f"torch.tensor({nested}{dtype})"
        across = max(1, (_LINE - len(indent)) // (max(map(len, words)) + 2))
        rows = "".join(f"{indent}    {', '.join(words[at : at + across])},\n" for at in range(0, self.size, across))
        return f"torch.tensor([\n{rows}{indent}]{dtype}).reshape({', '.join(map(str, self.shape))})"

    def _values(self) -> Iterator[float]:
        """Yield the values. A smaller shape gets the first values of a larger one."""
        if self.values is not None:
            return itertools.cycle(self.values)
        fine = 10_000 if self.distinct and self.size > 500 else 100
        steps = 1 if not self.is_float else 2 if self.halves else fine
        low = max(self.low, 0) if self.dtype in ("bool", "uint8") else self.low
        high = 1 if self.dtype == "bool" else self.high
        pool: Sequence[int] = range(math.ceil(low * steps), math.floor(high * steps) + 1)
        pool = [at for at in pool if at] if self.nonzero else pool
        generator = random.Random(self.seed)
        if self.distinct:
            if len(pool) < self.size:
                raise ValueError(f"there are not {self.size} distinct values from {low} to {high}")
            return (at / steps for at in generator.sample(pool, len(pool)))
        drawn = (generator.choice(pool) / steps for _ in itertools.count())
        if self.non_finite is None:
            return drawn
        return (value if (at + self.seed) % 3 else float(self.non_finite) for at, value in enumerate(drawn))

    def _spelt(self, value: float) -> str:
        if not self.is_float:
            return str(bool(value) if self.dtype == "bool" else int(value))
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'


def _nested(words: list[str], shape: tuple[int, ...]) -> str:
    if not shape:
        return words[0]
    step = len(words) // shape[0]
    return f"[{', '.join(_nested(words[at : at + step], shape[1:]) for at in range(0, len(words), step))}]"
