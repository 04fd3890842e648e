"""The usual causes of two inputs that differ. One is named only if it turns the first tensor into the second."""

import itertools
from collections.abc import Iterator

import numpy as np

from harness.comparing.programs.pictures import picture_steps
from harness.comparing.programs.scaling import scale_steps
from harness.comparing.programs.values import SAME, Step, Values, distance

MOST_AXES = 5  # whose orders are tried
MOST_SPECIAL = 4  # tokens at either end
PICTURES = 20  # times the usual closeness, since a picture's misfit leaves out its mean


def explained(ours: Values, theirs: Values, within: float) -> list[Step] | None:
    """Return the steps from the first tensor to the second, or None if no usual ones lead there."""
    if "U" in (ours.dtype.kind, theirs.dtype.kind) or not (ours.size and theirs.size):
        return None
    own, other = ours.astype(np.float64), theirs.astype(np.float64)
    if not (np.isfinite(own).all() and np.isfinite(other).all()):
        return None
    are_whole = "f" not in (ours.dtype.kind, theirs.dtype.kind)
    if found := _padded(own, other, within, are_tokens=are_whole):
        return found
    if are_whole and "uint8" not in (ours.dtype.name, theirs.dtype.name):
        return _rearranged(own, other, within, scales=False) or _of_whole_numbers(own.squeeze(), other.squeeze())
    within = max(within, SAME)
    with np.errstate(all="ignore"):
        if own.squeeze().ndim < 3:  # which is less often a grey picture than a table of features
            return _rearranged(own, other, within, scales=True) or picture_steps(own, other, PICTURES * within)
        return picture_steps(own, other, PICTURES * within) or _rearranged(own, other, within, scales=True)


def difference(ours: Values, theirs: Values) -> str:
    """Describe what no cause explains."""
    if ours.squeeze().shape != theirs.squeeze().shape:
        return f"it has the shape {list(theirs.shape)}, and the other {list(ours.shape)}"
    own, other = ours.reshape(theirs.shape), theirs
    if own.dtype.kind == "f" and other.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            worst = int(np.nan_to_num(np.abs(own - other), nan=np.inf).argmax())
    else:
        worst = int(np.argmax(own != other))
    got, expected = (f"{one.flat[worst]:.6g}" if one.dtype.kind == "f" else one.flat[worst] for one in (other, own))
    return f"it holds {got} at {[int(at) for at in np.unravel_index(worst, other.shape)]}, and the other {expected}"


def _rearranged(ours: Values, theirs: Values, within: float, *, scales: bool) -> list[Step] | None:
    own, other = ours.squeeze(), theirs.squeeze()
    for steps, moved in _orders(own, other):
        if distance(moved, other) <= within:
            return steps
        if scales and (scaled := scale_steps(moved, other, within)):
            return [*steps, *scaled]
    return None


def _orders(own: Values, other: Values) -> Iterator[tuple[list[Step], Values]]:
    if own.size != other.size:
        return
    if own.shape == other.shape:
        yield [], own
    else:
        yield [Step("it has another shape", lambda array: array)], own.reshape(other.shape)
    for order in list(itertools.permutations(range(own.ndim)))[1:] if own.ndim <= MOST_AXES else ():
        step = _transposed(order, other.shape, is_reshaped=own.transpose(order).shape != other.shape)
        yield [step], own.transpose(order).reshape(other.shape)


def _transposed(order: tuple[int, ...], shape: tuple[int, ...], *, is_reshaped: bool) -> Step:
    said = f"its layout is transposed: its axes longer than 1 are in the order {list(order)}"
    said += ", as after a reshape in place of a transpose" if is_reshaped else ""
    return Step(said, lambda array: array.squeeze().transpose(order).reshape(shape))


def _of_whole_numbers(own: Values, other: Values) -> list[Step] | None:
    if own.shape != other.shape or own.size < 2:
        return None
    if np.isin(own, (0, 1)).all() and np.array_equal(1 - own, other):
        return [Step("its zeros and ones are exchanged", lambda array: 1 - array)]
    if len(offsets := np.unique(other - own)) == 1 and len(np.unique(own)) > 1:
        return [Step(f"each of its values is off by {offsets[0]:+g}")]
    return None


def _padded(ours: Values, theirs: Values, within: float, *, are_tokens: bool) -> list[Step] | None:
    """Look along the last axis for rows that hold the same, between other ends."""
    if not (ours.ndim and theirs.ndim):
        return None
    own, other = ours.reshape(-1, ours.shape[-1]), theirs.reshape(-1, theirs.shape[-1])
    if len(own) != len(other) or distance(own, other) <= within:
        return None
    choices = itertools.product(_fills(own, are_tokens=are_tokens), _fills(other, are_tokens=are_tokens))
    for fills in sorted(choices, key=lambda pair: pair[0] is None or pair[0] != pair[1]):
        rows = [(_bare(one, fills[0]), _bare(its, fills[1])) for one, its in zip(own, other, strict=True)]
        ends = {_ends(one, its, within, are_tokens=are_tokens) for (one, _), (its, _) in rows if one.size or its.size}
        if len(ends) != 1 or None in ends:
            continue
        said = [text for text in ends if text]
        own_side, other_side = ({side for _, side in column if side} for column in zip(*rows, strict=True))
        if own_side and other_side and own_side != other_side:
            said.append(
                f"it is padded {' and '.join(sorted(other_side))}, and the other {' and '.join(sorted(own_side))}"
            )
        elif own_side and other_side and fills[0] != fills[1]:
            said.append(f"it is padded with {fills[1]:g}, and the other with {fills[0]:g}")
        elif not said and own.shape != other.shape:
            said.append(f"it is padded to a length of {other.shape[1]}, and the other to {own.shape[1]}")
        if said:
            return list(map(Step, said))
    return None


def _fills(rows: Values, *, are_tokens: bool) -> list[float | None]:
    """Return what may be padding. A token at the end of every row, and only once there, is a special one."""
    if are_tokens and np.isin(rows, (0, 1)).all():  # a mask
        return [0.0]
    found: list[float | None] = [None]
    for end, inner in ((0, 1), (-1, -2)) if rows.shape[1] > 1 else ():
        for value in np.unique(rows[:, end])[:8] if are_tokens else np.unique(rows[:, end])[:1]:
            is_there = rows[:, end] == value
            is_repeated = (is_there & (rows[:, inner] == value)).any()
            if value not in found and (is_repeated or (are_tokens and (value == 0 or not is_there.all()))):
                found.append(float(value))
    return found


def _bare(row: Values, fill: float | None) -> tuple[Values, str]:
    """Return a row without its padding, and where that was."""
    kept = np.flatnonzero(row != fill)
    if not kept.size:
        return row[:0], ""
    sides = {(True, True): "at both ends", (True, False): "on the left", (False, True): "on the right"}
    return row[kept[0] : kept[-1] + 1], sides.get((kept[0] > 0, kept[-1] < len(row) - 1), "")


def _ends(own: Values, other: Values, within: float, *, are_tokens: bool) -> str | None:
    """Say what one row has at its ends beyond the other. Return "" for nothing, and None if they differ otherwise."""
    if own.shape == other.shape:
        return "" if distance(own, other) <= within else None
    shorter, longer = sorted((own, other), key=len)
    if not are_tokens or len(np.unique(shorter)) < 2:
        return None
    for start in range(min(MOST_SPECIAL, len(longer) - len(shorter)) + 1):
        before, inside, after = np.split(longer, [start, start + len(shorter)])
        if not np.array_equal(inside, shorter) or _holds_padding(before, after):
            continue
        if len(after) > MOST_SPECIAL:
            return (
                None if start else f"{'it' if shorter is other else 'the other'} is cut off after {len(shorter)} tokens"
            )
        ends = [
            f"{[int(one) for one in end]} at the {at}" for end, at in ((before, "start"), (after, "end")) if len(end)
        ]
        verb = "lacks the" if shorter is other else "has the further"
        return f"it {verb} tokens {' and '.join(ends)}, as when only one tokenizer adds its special tokens"
    return None


def _holds_padding(before: Values, after: Values) -> bool:
    return any(len(end) > 1 and end[0] == end[1] for end in (before, after[::-1]))
