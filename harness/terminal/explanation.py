"""What `explain` says of each failing cell."""

import collections
from pathlib import Path

from rich.console import Console

from harness.results.explanation import Place
from harness.results.records import Cell, Results
from harness.results.vocabulary import Party
from harness.results.wording import cell_name, counted, drift_lines, listed
from harness.terminal.console import line

MOST_PLACES = 10
_PARTIES = {
    Party.EXPORTER: "The exporter is at fault",
    Party.OPTIMIZER: "The runtime's optimizer is at fault",
    Party.RUNTIME: "The runtime is at fault",
    Party.MODEL: "The model itself asks for it",
    Party.UNKNOWN: "Unknown",
}


def print_explanations(out: Console, results: Results, folder: Path) -> None:
    # Cells that differ only in their runtime, and have one fault, are told together.
    groups: dict[object, list[Cell]] = collections.defaultdict(list)
    for cell in results.cells:
        if cell.blame and cell.explanation:
            found = cell.explanation
            groups[cell.key._replace(runtime=""), cell.status, cell.blame, found.reason, found.repro].append(cell)
    for cells in groups.values():
        _explanation(out, cells, folder)
    parties = collections.Counter(cell.blame.party for cell in results.cells if cell.blame and cell.status.failed)
    shares = ", ".join(f"{parties[party]} {party}" for party in Party if party in parties)
    total = counted(sum(cell.status.counts for cell in results.cells), "cell")
    line(out, f"{parties.total()} of {total} failed: {shares}." if parties else f"None of {total} failed.", "bold")


def _explanation(out: Console, cells: list[Cell], folder: Path) -> None:
    cell = cells[0]
    blame, found = cell.blame, cell.explanation
    assert blame is not None
    assert found is not None
    line(out, listed([cell_name(cell), *(other.runtime for other in cells[1:])]), "bold")
    line(out, f"  {cell.status}: {cell.detail}")
    line(
        out,
        f"  {_PARTIES[blame.party]}: {found.reason}.",
        "bold yellow" if blame.party is Party.UNKNOWN else "bold red",
    )
    for said in (*found.evidence, *(drift_lines(cell.drift)[:2] if cell.drift else ())):
        line(out, f"    {said}", "dim")
    # Layers that share a line are one entry, so that no other place is crowded out.
    alike: dict[object, list[Place]] = collections.defaultdict(list)
    for place in found.places:
        alike[place if cell.losses else (place.operations, place.source)].append(place)
    if alike:
        line(out, f"  It enters at {counted(len(found.places), 'place')}:")
    for places in list(alike.values())[:MOST_PLACES]:
        _place(out, places[0], len(places) - 1)
    if len(alike) > MOST_PLACES:
        line(out, "    The report lists the rest.")
    for note in found.notes:
        line(out, f"  Note: {note}.", "yellow")
    if found.repro:
        line(out, f"  To file: {folder / found.repro.path}, and the .md beside it")
    line(out)


def _place(out: Console, place: Place, others: int) -> None:
    what = [
        " + ".join(place.operations),
        place.node_name and f"node {place.node_name}",
        place.module and f"in {place.module}",
    ]
    what.append(f"and {others} more like it" if others else "")
    line(out, f"    {place.source or 'an unknown line'}: {', '.join(filter(None, what))}", "cyan")
    for text in filter(None, (place.code, place.detail)):
        line(out, f"      {text}")
