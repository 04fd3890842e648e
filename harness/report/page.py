"""Write index.html: the template, styles, scripts and data in one file that needs no network."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from harness.files import write_atomically
from harness.report.findings import find
from harness.report.overview import overview
from harness.report.payload import payload
from harness.report.project import project_url
from harness.report.timeline import Timeline
from harness.report.verdicts import verdict
from harness.results.gaps import all_problems
from harness.results.records import Cell, Results
from harness.results.vocabulary import Status
from harness.results.wording import counted

ASSETS = Path(__file__).parent / "assets"
PAGE = "index.html"


def write_page(results: Results, folder: Path, written: Sequence[Cell] | None = None) -> Path:
    """`written` is given by `export` alone: the cells of the files that it wrote."""
    path = folder / PAGE
    write_atomically(path, _render(results, written).encode())
    return path


def _render(results: Results, written: Sequence[Cell] | None) -> str:
    timeline = Timeline(results)
    sections = [*find(results, timeline), *find(results, timeline, swept=True)]
    of_models = verdict(results, written)
    of_catalogue = None if of_models else overview(results, project_url())
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return jinja.from_string((ASSETS / "index.html.jinja").read_text(encoding="utf-8")).render(
        totals=_totals(results),
        date=results.created[:10],
        problems=_problems(results),
        sections=sections,
        verdict=of_models,
        overview=of_catalogue,
        styles="\n".join(path.read_text(encoding="utf-8") for path in sorted(ASSETS.glob("styles/*.css"))),
        import_map={"imports": {f"report/{path.name}": _data_url(path) for path in ASSETS.glob("scripts/*.js")}},
        payload=payload(results, timeline, sections, of_models, of_catalogue),
    )


def _totals(results: Results) -> list[str]:
    cells = results.cells
    cases = {(cell.file, cell.case) for cell in cells if not cell.swept}
    operators = {cell.function for cell in cells if cell.swept}
    return [
        counted(len(cells), "cell"),
        *([counted(len(cases), "case")] if cases or not operators else []),
        *([counted(len(operators), "swept operator")] if operators else []),
        counted(len({cell.torch for cell in cells}), "torch release"),
        counted(len({cell.exporter for cell in cells}), "exporter"),
        counted(len({cell.runtime for cell in cells}), "runtime"),
    ]


def _problems(results: Results) -> list[str]:
    ours = [cell for cell in results.cells if cell.status is Status.HARNESS_ERROR]
    unjudged = [f"the harness itself failed on {counted(len(ours), 'cell')}: {ours[0].detail}"] if ours else []
    return all_problems(results) + unjudged


def _data_url(script: Path) -> str:
    """Return a script as a data URL, since browsers refuse to import a module from file://."""
    source = script.read_bytes() + f"//# sourceURL=report/{script.name}\n".encode()
    return "data:text/javascript;charset=utf-8;base64," + base64.b64encode(source).decode()
