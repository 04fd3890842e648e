"""Excuse the outputs of a sample for which its operator has several right values."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.facts.sweep import ListedSample
from harness.judge.arrays import Array
from harness.judge.finding import WRONG_OUTPUTS, Finding, Kind
from harness.judge.tolerance import PRECISIONS
from harness.results.vocabulary import Stage
from harness.sweep import traits

Values = NDArray[Any]


class SampleRun(Struct, frozen=True):
    """One example of a sample, in eager and in a runtime."""

    operator: str
    sample: ListedSample
    drew: bool  # eager took random numbers
    inputs: Sequence[Array]
    expected: Sequence[Array]
    actual: Sequence[Array]


def reviewed(run: SampleRun, findings: Sequence[Finding]) -> list[Finding]:
    """Excuse the outputs that the operator leaves open. A wrong output beside them still counts."""
    excused, always = open_outputs(run), never_passes(run)

    def review(at: int, finding: Finding) -> Finding:
        why = excused.get(at) if finding.kind in WRONG_OUTPUTS else None if finding.status.failed else always
        return Finding(Kind.UNSPECIFIED, Stage.COMPARE, why) if why else finding

    return [review(at, finding) for at, finding in enumerate(findings)]


def never_passes(run: SampleRun) -> str | None:
    """Say why even equal values would be no evidence, if that is so."""
    grown = traits.is_resize(run.operator) and run.expected[0].size > run.inputs[0].size
    if grown or traits.is_uninitialised(run.operator):
        return "the operator returns uninitialised memory"
    return "the operator is random" if run.drew or traits.is_random(run.operator) else None


def open_outputs(run: SampleRun) -> dict[int, str]:
    """Return the outputs that may differ from eager's as they do, each with the reason."""
    if len(run.actual) != len(run.expected):
        return {}
    unused = [at for at in traits.saved_statistics(run.operator) if not run.expected[at].size]
    return dict.fromkeys(unused, "outside training, the saved statistics depend on the device") | _open_values(run)


def _open_values(run: SampleRun) -> dict[int, str]:
    alike, why = _alike(run), never_passes(run)
    # A random operator that drew nothing, as dropout outside training, has one right answer.
    if why and (run.drew or not traits.is_random(run.operator)):
        return dict.fromkeys(alike, why)
    found = traits.open_factors(run.operator)
    if 0 in alike and _only_masked_out_differ(run):
        found = {0: "the result is undefined where the mask leaves nothing"}
    return {at: reason for at, reason in found.items() if at in alike}


def _alike(run: SampleRun) -> list[int]:
    """Return the outputs that have eager's shape and dtype."""
    pairs = enumerate(zip(run.expected, run.actual, strict=False))
    return [at for at, (wanted, got) in pairs if (wanted.shape, wanted.dtype) == (got.shape, got.dtype)]


def _only_masked_out_differ(run: SampleRun) -> bool:
    reduces, kwargs = traits.is_masked_reduction(run.operator), run.sample.kwargs
    if not (reduces or traits.is_masked_normalisation(run.operator)) or kwargs.get("mask", "None") == "None":
        return False
    wanted, got = run.expected[0].whole(), run.actual[0].whole()
    # An Array holds a complex number as a pair, on an axis that the mask lacks.
    shape = run.inputs[0].shape[: -1 if run.sample.args[0].startswith("complex") else None]
    defined: Values = np.broadcast_to(run.inputs[-1].whole(), shape)
    if reduces:
        axes = ast.literal_eval(kwargs.get("dim", "None"))
        defined = np.asarray(defined.any(None if axes == () or not defined.ndim else axes))
    if defined.all() or wanted.size not in (defined.size, 2 * defined.size):
        return False
    defined, wanted, got = defined.ravel(), wanted.reshape(defined.size, -1), got.reshape(defined.size, -1)
    relative = PRECISIONS[run.expected[0].dtype].relative if run.expected[0].is_float else 0
    return np.allclose(got[defined], wanted[defined], rtol=relative, atol=0, equal_nan=True)
