"""Offering a smaller file that passes, in place of a given float16 or int8 one that does not."""

import contextlib
import shlex

from msgspec.structs import replace

from harness.engine.ledger import judging_flags
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.facts.precision import FLOAT16
from harness.fixes.fix import Proven
from harness.fixes.precision.records import INT8, has_rule
from harness.fixes.precision.search import NothingSmaller, narrowed
from harness.judge.finding import Kind
from harness.models.export_options import ExportOptions
from harness.progress import say
from harness.results.records import GIVEN_FILE, Cell
from harness.results.workaround import Remedy, Workaround

_OF_PRECISION = (Kind.OVERFLOW, Kind.VALUES, Kind.LOSS_TOO_HIGH, Kind.SHARE_TOO_LOW, Kind.DRIFT)


def with_smaller_file(trial: Trial, cell: Cell) -> Cell:
    """The file's own weights have been rounded, so the model is exported afresh."""
    if (precision := _precision_of(trial, cell)) is None:
        return cell
    try:
        found = _searched(trial, cell.runtime, precision)
    except HarnessError as error:
        say(f"{trial.case.key}: no {precision} file that passes could be looked for: {error}")
        return cell
    return replace(cell, workarounds=(found,)) if found else cell


def _precision_of(trial: Trial, cell: Cell) -> str | None:
    if cell.exporter != GIVEN_FILE or trial.case.is_captured or not cell.status.failed:
        return None
    if trial.verified(ExportOptions.of(cell), cell.runtime).finding.kind not in _OF_PRECISION:
        return None
    rule = trial.reference.rule
    if rule.is_quantised:
        return INT8 if has_rule(trial.session.settings) else None
    return FLOAT16 if rule.precision == FLOAT16 else None


def _searched(given: Trial, runtime: str, precision: str) -> Workaround | None:
    case, settings = replace(given.case, source=replace(given.case.source, given=None)), given.session.settings
    with contextlib.closing(Trial(given.session, given.release, case)) as trial:
        plain = (trial.cell(ExportOptions(name), runtime, in_full=False) for name in ("dynamo", "torchscript"))
        if (passed := next((cell for cell in plain if cell.works), None)) is None:
            return None
        found = narrowed(Proven(trial, ExportOptions.of(passed), [passed]), precision)
    if isinstance(found, NothingSmaller):
        return None
    assert found.narrowed is not None
    words = [
        "harness",
        "export",
        case.key,
        "--precision",
        precision,
        "--out",
        f"{case.listed.function}.{precision}.onnx",
    ]
    words += ["--python", str(settings.python)] if settings.python else ["--torch", passed.torch]
    words += ["--exporter", passed.exporter, "--runtime", runtime, *(f"--with={one}" for one in settings.requirements)]
    words += [f"--{name}={value!r}" for name in ("rtol", "atol") if (value := getattr(settings, name)) is not None]
    return Workaround(
        kind=Remedy.GRAPH,
        summary="; ".join([f"have the model exported and {found.narrowed.summary}", *found.narrowed.reasons]),
        call=passed.call,
        command=shlex.join([*words, *judging_flags(settings, is_users=True)]),
        assumptions=found.cells[0].assumptions,
    )
