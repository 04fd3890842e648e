"""harness env"""

import json

import click

from harness.errors import BrokenEnvironmentError, UsageError, unknown
from harness.flags import split_list

_names = click.argument("names", metavar="NAME...", nargs=-1, required=True)


@click.group("env")
def command() -> None:
    """List, create, remove and lock the environments.

    A NAME is a torch release as --torch spells it, or a constant environment such as ort, tvm or onnx.
    """


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print the torch matrix as JSON, for a CI workflow.")
def list_(as_json: bool) -> None:
    """Show the matrix, and what is built."""
    from rich.text import Text

    from harness.environments.build import built, folder_of
    from harness.environments.matrix import matrix
    from harness.environments.specs import named_spec
    from harness.home import home
    from harness.terminal.console import console, line, table

    if as_json:
        click.echo(json.dumps([{"name": name, "python": entry.python} for name, entry in matrix().torch.items()]))
        return
    ready, made = (
        {environment.folder: environment for environment in built()},
        table("name", "torch", "Python", "size", "built"),
    )
    for name in (*matrix().torch, *matrix().constant):
        spec = named_spec(name)[0]
        state = "yes" if ready.pop(folder_of(spec), None) else "no"
        made.add_row(name, spec.torch, spec.python, f"{spec.gigabytes} GB", state)
    for environment in ready.values():
        state = f"yes, with {', '.join(environment.added)}" if environment.added else "yes, outside today's matrix"
        made.add_row(
            environment.name, environment.inventory.packages.get("torch"), environment.inventory.python, "", Text(state)
        )
    console().print(made)
    line(console(), f"\nThey live in {home()}, which HARNESS_HOME moves.")


@command.command()
@_names
@click.option("--with", "added", metavar="REQUIREMENT", multiple=True, help="Add or override a package.")
def create(names: tuple[str, ...], added: tuple[str, ...]) -> None:
    """Build environments now rather than on first use, and run their canaries."""
    from harness.engine.canary import canary
    from harness.environments.build import ensure
    from harness.environments.specs import named_spec
    from harness.runner.session import Session
    from harness.settings import read_settings

    settings = read_settings({"with": added})
    specs = [spec for name in split_list("NAME", names) for spec in named_spec(name, settings.requirements)]
    with Session(settings) as session:
        for spec in specs:
            environment = ensure(spec)
            if problem := canary(session, spec, environment):
                raise BrokenEnvironmentError(problem)
            click.echo(f"{spec.title} is ready: {environment.python}")


@command.command()
@_names
@click.option("--with", "added", metavar="REQUIREMENT", multiple=True, help="Only the variant with these packages.")
def remove(names: tuple[str, ...], added: tuple[str, ...]) -> None:
    """Remove environments, with their --with variants. `all` removes every one."""
    from harness.environments import build
    from harness.environments.specs import named_spec
    from harness.settings import read_settings

    requirements = read_settings({"with": added}).requirements if added else ()
    specs = [spec for name in split_list("NAME", names) for spec in named_spec(name, requirements)]
    wanted = {spec.name for spec in specs}
    everything = "all" in map(str.lower, split_list("NAME", names))
    doomed = [folder for folder in build.folders() if everything or folder.name.rpartition("-")[0] in wanted]
    if added:
        doomed = [folder for folder in doomed if folder in (build.folder_of(spec) for spec in specs if spec.added)]
    for folder in doomed:
        build.remove(folder)
        click.echo(f"Removed {folder.name}.")
    click.echo("uv keeps its downloads until `uv cache clean`." if doomed else "None of these is built.")


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
def lock(names: tuple[str, ...]) -> None:
    """Resolve the constraints of matrix entries as of their dates. Default: all of them."""
    from harness.environments import lock as locking
    from harness.environments.matrix import matrix

    entries = [*matrix().torch, *matrix().constant]
    by_version = {entry.version: name for name, entry in matrix().torch.items()}
    chosen = []
    for name in map(str.lower, split_list("NAME", names)):
        try:
            chosen += [name] if name in entries else [by_version[version] for version in matrix().releases([name])]
        except (KeyError, UsageError):
            raise unknown("matrix entry", name, entries) from None
    for name in chosen or entries:
        click.echo(f"Wrote {locking.lock(name)}")
