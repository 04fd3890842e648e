"""harness diff"""

from pathlib import Path

import click

from harness.errors import UsageError
from harness.flags import split_list


@click.command("diff")
@click.argument("old", metavar="OLD_DIR", type=click.Path(path_type=Path))
@click.argument("new", metavar="[NEW_DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--torch", metavar="OLD,NEW", multiple=True, help="Compare these two torch releases.")
@click.option(
    "--markdown",
    "markdown_file",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Also write the diff as Markdown; with -, print only that.",
)
def command(old: Path, new: Path | None, torch: tuple[str, ...], markdown_file: str | None) -> None:
    """What broke, what was fixed, what is no longer covered.

    Compares two runs, or with --torch two releases within one. Exits 1 if a cell broke or is no longer covered.
    """
    from rich.console import Console
    from rich.text import Text

    from harness.results.diff import diff, diff_releases
    from harness.results.diff_text import markdown, terminal_lines
    from harness.results.folders import load_folders

    releases = split_list("--torch", torch)
    if torch and len(releases) != 2:
        raise UsageError("--torch takes the two releases to compare, as in --torch 1.11,1.12")
    if new is None and not releases:
        raise UsageError("nothing to compare with: give NEW_DIR, or two releases as in --torch 1.11,1.12")
    before = load_folders([old])
    after = load_folders([new]) if new else before
    result = diff_releases(before, after, *releases) if releases else diff(before, after)

    if markdown_file == "-":
        click.echo(markdown(result).encode(), nl=False)
    else:
        if markdown_file:
            _write(Path(markdown_file), markdown(result))
        Console().print(Text("\n").join(terminal_lines(result)), soft_wrap=True)
    if result.is_worse:
        raise SystemExit(1)


def _write(path: Path, text: str) -> None:
    """In place rather than by renaming: FILE may be a pipe, or a file that a CI runner watches."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
