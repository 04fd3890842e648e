"""harness report"""

from pathlib import Path

import click

from harness.errors import UsageError
from harness.flags import split_list


@click.command("report")
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path, file_okay=False),
    default="reports/latest",
    show_default=True,
    help="Where the merged results.json and index.html go.",
)
@click.option("--compact", is_flag=True, help="Write only results.json.xz, for publishing.")
@click.option(
    "--expect",
    metavar="RELEASES",
    multiple=True,
    help="Torch releases, spelt as for --torch, to mark as missing if they did not arrive.",
)
@click.option(
    "--summary",
    "summary_file",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write a short summary in Markdown, to commit beside compressed results.",
)
def command(
    folders: tuple[Path, ...], out: Path, compact: bool, expect: tuple[str, ...], summary_file: Path | None
) -> None:
    """Merge saved results and write index.html.

    Each DIR holds results.json or results.json.xz, directly or else in its subfolders.
    """
    from harness.environments.matrix import matrix
    from harness.report.output import check_out, check_summary, write_out, write_summary
    from harness.results.folders import load_folders
    from harness.results.gaps import with_gaps
    from harness.results.wording import counted

    expected = matrix().releases(split_list("--expect", filter(str.strip, expect)))
    check_out(out, compact=compact)
    if summary_file:
        check_summary(summary_file)
    results = with_gaps(load_folders(folders, skip=out), expected)
    for problem in results.problems:
        click.echo(f"warning: {problem}", err=True)
    try:
        written = write_out(results, out, compact=compact)
        if summary_file:
            write_summary(results, summary_file)
    except OSError as error:
        raise UsageError(f"cannot write to {out}: {error.strerror}") from error
    releases = {cell.torch for cell in results.cells}
    click.echo(f"{counted(len(results.cells), 'cell')} of {counted(len(releases), 'torch release')}: {written}")
