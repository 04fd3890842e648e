"""The commands that judge. However one ends, --junit and GitHub's job summary say the same as its exit status."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness import workflow
from harness.cli import SignalledError
from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.ci.outcome import Outcome


class Finished(SystemExit):
    """How a GateCommand ends when it has come to a result."""

    def __init__(self, outcome: "Outcome") -> None:
        super().__init__(outcome.status)
        self.outcome = outcome


class GateCommand(click.Command):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.params.append(_junit_option())

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except (click.UsageError, HarnessError) as error:
            self._tell_of_error(_junit_among(given), error)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        junit = ctx.params.pop("junit")
        try:
            if junit:
                from harness.ci.junit import write_junit
                from harness.ci.outcome import unfinished

                # A process that is killed has no last word, so this stands until there is one.
                write_junit(junit, f"harness {self.name}", unfinished("the command did not finish"))
            return super().invoke(ctx)
        except Finished as finished:
            self._tell(junit, finished.outcome)
            raise
        except BaseException as error:
            self._tell_of_error(junit, error)
            raise

    def _tell_of_error(self, junit: Path | None, error: BaseException) -> None:
        from harness.ci.outcome import unfinished

        if isinstance(error, click.UsageError):
            why = error.format_message()
        elif isinstance(error, HarnessError | OSError):
            why = str(error)
        elif isinstance(error, Exception):
            why = "the harness itself failed, which says nothing about your model. The log has the traceback"
        else:
            why = "the command was stopped"
        outcome = unfinished(why, 128 + error.number if isinstance(error, SignalledError) else 2)
        with contextlib.suppress(HarnessError, OSError):  # what ended the command is the error to report
            self._tell(junit, outcome)

    def _tell(self, junit: Path | None, outcome: "Outcome") -> None:
        from harness.ci.junit import write_junit
        from harness.ci.outcome import unfinished

        name = f"harness {self.name}"
        try:
            if junit:
                write_junit(junit, name, outcome)
        except HarnessError as error:
            outcome = unfinished(str(error))
            raise
        finally:
            if summary := os.environ.get(workflow.SUMMARY):
                _tell_github(Path(summary), name, outcome)


def _tell_github(summary: Path, command: str, outcome: "Outcome") -> None:
    from harness.ci.annotations import annotations
    from harness.ci.job_summary import append_summary
    from harness.ci.places import Workspace

    for line in annotations(outcome, Workspace(Path(os.environ.get("GITHUB_WORKSPACE") or "."))):
        workflow.command(line)
    try:
        append_summary(summary, command, outcome)
    except OSError as error:  # which changes nothing about the result
        click.echo(f"warning: cannot write the job summary to {summary}: {error.strerror}", err=True)


def _junit_option() -> click.Option:
    text = "Also write a JUnit report, with a test for each cell."
    return click.Option(["--junit"], metavar="FILE", type=click.Path(path_type=Path), help=text)


def _junit_among(arguments: list[str]) -> Path | None:
    """Find --junit in a call that is otherwise wrong."""
    lenient = click.Command(None, params=[_junit_option()], add_help_option=False)
    with contextlib.suppress(click.UsageError):
        context = lenient.make_context("", arguments, ignore_unknown_options=True, allow_extra_args=True)
        found: Path | None = context.params["junit"]
        return found
    return None
