"""Store a long list as its distinct items, and the place of each item among them."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def numbered(items: Iterable[Item]) -> tuple[list[int], list[Item]]:
    """Return each item's place among the distinct ones, and those."""
    # This runs for every field of every cell, so it hashes each item once and has no loop in Python.
    places: dict[Item, int] = defaultdict(itertools.count().__next__)
    return list(map(places.__getitem__, items)), list(places)
