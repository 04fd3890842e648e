"""Deciding which exports a file comes from. The graphs decide, and what the script last read only breaks a tie."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from harness.facts.auditing import Kinship, Likeness

MOST_WEIGHTS = 0.8  # the share of an export's weights that a file holds if it was merged from that export


class Lineage(Struct, frozen=True):
    exports: tuple[int, ...] = ()
    covers_branches: bool = False  # each branch of a merged file comes from an export of its own
    is_sure: bool = False  # it has weights of the export, and not only names that any such graph has


def lineage(kinship: Kinship, numbers: Sequence[int], last_read: int | None) -> Lineage:
    """`numbers` are those of the exports that the file was measured against."""
    whole = dict(zip(numbers, kinship.whole, strict=True))
    of_branches = [_closest(dict(zip(numbers, branch, strict=True)), last_read) for branch in kinship.branches]
    merged = sorted({number for number in of_branches if number is not None})
    if len(merged) > 1:
        return Lineage(tuple(merged), covers_branches=len(merged) == len(of_branches), is_sure=True)
    closest = _closest(whole, last_read)
    if closest is None:
        return Lineage()
    found, explained = [closest], set(whole[closest].shared_weights)
    for number, likeness in sorted(whole.items(), key=lambda item: -_score(item[1])):
        shared = set(likeness.shared_weights)
        if likeness.weights_kept >= MOST_WEIGHTS and len(shared - explained) > len(shared) / 2:
            found.append(number)
            explained |= shared
    return Lineage(tuple(sorted(found)), is_sure=bool(explained))


def _closest(likenesses: Mapping[int, Likeness], last_read: int | None) -> int | None:
    related = [number for number, likeness in likenesses.items() if _is_related(likeness)]
    return max(related, key=lambda number: (_score(likenesses[number]), number == last_read, number), default=None)


def _is_related(likeness: Likeness) -> bool:
    """A part that was cut from the middle of an export takes values that the model is never given."""
    if likeness.starts_inside:
        return False
    return likeness.weights > 0 or likeness.inside > 0 or likeness.ends == 1


def _score(likeness: Likeness) -> float:
    """Weights count most, since every export of one architecture has the same names."""
    return 4 * likeness.weights + likeness.exact_weights + likeness.inside + 2 * likeness.ends
