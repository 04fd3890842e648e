"""Print the summary of a sweep."""

from collections import defaultdict

from rich.console import Console

from harness.results.records import Cell, Results
from harness.results.rerun import rerun_in
from harness.results.vocabulary import Status
from harness.results.wording import counted, release_name
from harness.terminal.console import line
from harness.terminal.summary import MOST_SHOWN, print_totals


def print_sweep(out: Console, results: Results) -> None:
    _print_wrong_answers(out, results)
    print_totals(out, results)
    judged: dict[str, dict[str, bool]] = defaultdict(lambda: defaultdict(bool))
    for cell in results.cells:
        judged[release_name(cell.torch, cell.variant)][cell.function] |= cell.status.counts
    for release, operators in judged.items():
        without = sum(not has_result for has_result in operators.values())
        rest = f" The cells of the other {without} say why they have none." if without else ""
        line(
            out,
            f"torch {release}: results for {len(operators) - without} of {counted(len(operators), 'operator')}.{rest}",
        )


def _print_wrong_answers(out: Console, results: Results) -> None:
    wrong: dict[str, list[Cell]] = defaultdict(list)
    for cell in results.cells:
        if cell.status is Status.MISMATCH:
            wrong[cell.function].append(cell)
    for operator, (first, *others) in list(wrong.items())[:MOST_SHOWN]:
        line(out, f"{operator} gives a wrong answer in {counted(1 + len(others), 'cell')}", "bold red")
        line(out, f"  {first.sample.call if first.sample else first.case}: {first.detail}")
        if first.blame and first.explanation:
            line(out, f"  Party: {first.blame.party}, since {first.explanation.reason}.")
        if first.known:
            line(out, f"  Root cause: {first.known.reason}")
        line(out, f"  {rerun_in(results, first)}", "dim")
    if len(wrong) > MOST_SHOWN:
        line(out, f"... and {counted(len(wrong) - MOST_SHOWN, 'more operator')}, which the report shows.")
    if wrong:
        line(out)
