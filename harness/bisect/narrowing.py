"""Do a binary search over releases, some of which cannot be tried."""

from collections.abc import Callable, Sequence


def narrow(releases: Sequence[str], changed: Callable[[str], bool | None]) -> list[str]:
    """Return the last release found unchanged, any that could not be tried, and the first found changed.

    The first of `releases` is known to be unchanged, and the last to be changed. `changed` returns None to skip one.
    """
    low, high, skipped = 0, len(releases) - 1, set[int]()
    while untried := [at for at in range(low + 1, high) if at not in skipped]:
        at = untried[len(untried) // 2]
        answer = changed(releases[at])
        if answer is None:
            skipped.add(at)
        elif answer:
            high = at
        else:
            low = at
    return list(releases[low : high + 1])
