"""Following a gap to zero, by the secant method."""

from __future__ import annotations

import math
from typing import Callable

from harness.workers.inputs.attempts import Attempt

MOST_STEPS = 6  # of one search


def close_in(tried: Callable[[int], Attempt], points: list[tuple[float, float]], period: float) -> list[Attempt]:
    """Step toward the size at which the gap is 0, and return the accepted attempts on both sides of it."""
    side, last = math.copysign(1, points[0][1]), []
    done: set[int] = set()
    for _ in range(MOST_STEPS):
        root, past = (root_of(points, target) for target in (0, -side))
        if root is None or past is None or abs(root) > 2**62:
            break
        sizes = {math.floor(root), math.ceil(root), math.ceil(past) if past > root else math.floor(past)}
        sizes |= {round(root) + round(root - past)} if len(sizes) == 2 and abs(root - past) == 1 else set()
        sizes = {size + int(period) if size < 0 else size for size in sizes}
        if sizes <= done or max(sizes) < 0:
            break
        done |= sizes
        last = [tried(size) for size in sorted(sizes) if size >= 0]
        if period or not any(attempt.is_accepted for attempt in last):
            break
    return [attempt for attempt in last if attempt.is_accepted]


def root_of(points: list[tuple[float, float]], target: float) -> float | None:
    """Return where the line through the two points nearest to a gap of `target` reaches it."""
    ordered = sorted((point for point in points[::-1] if math.isfinite(point[1])), key=lambda p: abs(p[1] - target))
    other = next((point for point in ordered if point[1] != ordered[0][1]), None)
    if other is None:
        return None
    (x, y), (other_x, other_y) = ordered[0], other
    return float(f"{x + (target - y) * (other_x - x) / (other_y - y):.12g}")
