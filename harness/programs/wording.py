"""The sentences about a script's run on files."""

import math
import shlex
from collections.abc import Sequence

from harness.facts.programs import Piece, ProgramRun, Sketch
from harness.programs.calls import Agreement, Parting, Tie, Where, distance
from harness.programs.printed import TextDifference
from harness.results.wording import counted, listed


def same(reference: ProgramRun, agreement: Agreement) -> str:
    printed = "prints the same" if reference.printed.strip() else "prints nothing"
    apart = f"No tensor is off by more than {agreement.distance:.1g} of its size"
    return f"on the files, the script makes the same {counted(agreement.calls, 'call')}, and {printed}. {apart}"


def parted(reference: ProgramRun, other: ProgramRun, parting: Parting, file: str = "") -> str:
    number = parting.call
    if parting.where is Where.CALL:
        was, now = (_called(run, number) for run in (reference, other))
        return f"on the files, call {number + 1:,} is {now}, and was {was}"
    own, its = reference.calls[number], other.calls[number]
    piece, is_input = reference.pieces[own.piece], parting.where is Where.INPUT
    names, ours, theirs = (
        (piece.inputs, own.inputs, its.inputs) if is_input else (piece.outputs, own.outputs, its.outputs)
    )
    if parting.tensor >= min(len(names), len(ours), len(theirs)):
        how = f"has {len(theirs)} tensors, not {len(ours)}"
    else:
        how = f"{names[parting.tensor]} {_how(ours[parting.tensor], theirs[parting.tensor], parting.distance)}"
    place = f"call {number + 1:,}" + (f" ({own.source})" if own.source else "")
    if is_input:
        return f"on the files, {place} gives {piece.module} another input: {how}"
    return f"{file} answers {place} otherwise than {piece.module} did, on the same inputs: {how}"


def other_text(name: str, found: TextDifference) -> str:
    return f"on the files, line {found.line:,} of {name} is {found.actual!r}, and was {found.expected!r}"


def other_arrays(name: str, expected: Sequence[Sketch], actual: Sequence[Sketch]) -> str:
    if len(expected) != len(actual):
        return f"on the files, {name} holds {counted(len(actual), 'array')}, not {len(expected)}"
    own, its = max(zip(expected, actual, strict=True), key=lambda pair: distance(*pair))
    return f"on the files, what {name} holds {_how(own, its, distance(own, its))}"


def unread(names: Sequence[str]) -> str:
    waivers = shlex.join(word for name in names[:3] for word in ("--waive", name))
    return (
        f"on the files, the script writes other bytes to {listed(names[:3])}, whose format the harness cannot read. "
        f"Have it print or save what matters as text or with numpy, or accept that with {waivers}"
    )


def other_module(what: str, piece: Piece) -> str:
    if piece.is_training:
        why = "The script runs the module in training mode, and a file stands for eval mode: call .eval() first"
    elif piece.is_autocast:
        why = "The script runs the module under autocast, which no file does"
    else:
        why = "The script may change it or its weights between calls, or it may take another path without gradients"
    return f"{what}. The file is not at fault, since the module answers so too when it is called by itself. {why}"


def near_tie(reference: ProgramRun, tie: Tie | None, agreement: Agreement, what: str) -> str:
    if tie is None:
        cause = f"the script decides on a margin of less than {agreement.distance:.1g} of an output's size"
    else:
        piece = reference.pieces[reference.calls[tie.call].piece]
        cause = (
            f"at call {tie.call + 1:,}, elements {tie.places[0]} and {tie.places[1]} of {piece.module}'s "
            f"{piece.outputs[tie.tensor]} are both near {tie.value:.4g}, with a margin of {tie.margin:.2g}"
        )
    return f"a near tie sends it another way: {cause}. So {what}. With ties settled as PyTorch does, all is the same"


def drift(what: str, agreement: Agreement) -> str:
    return (
        f"{what}. The difference grows from {agreement.first_distance:.1g} at the start, "
        "so the program amplifies rounding, and it cannot be told whether the files do its job"
    )


def amplified(file: str, call: int) -> str:
    return (
        f"{file} is right by itself, but at call {call + 1:,} it amplifies what a file of a lower precision has lost, "
        "so it cannot be told whether the files do the program's job"
    )


def beside_the_files(what: str, agreement: Agreement) -> str:
    if not agreement.calls:
        return what
    return (
        f"{what}. Until then every file answered as its module did. The script may rely on something that a module "
        "does besides returning, such as a hook, an attribute that it sets, an argument that it changes, or a gradient"
    )


def _called(run: ProgramRun, number: int) -> str:
    if number < len(run.calls):
        return f"one of {run.pieces[run.calls[number].piece].name}"
    return "never made" if number >= run.count else "made"


def _how(expected: Sketch, actual: Sketch, apart: float) -> str:
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return f"is {actual.dtype} {list(actual.shape)}, not {expected.dtype} {list(expected.shape)}"
    if math.isfinite(apart):
        return f"is off by {apart:.2g} of its size"
    return "has NaN or infinity in other places" if expected.sums else "holds other values"
