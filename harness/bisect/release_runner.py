"""Run cells with one release of a package, and remove each environment as soon as it has served."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.ledger import Ledger
from harness.engine.run import run
from harness.environments.build import folder_of, remove
from harness.environments.matrix import distribution, matrix
from harness.environments.pythons import find_python
from harness.environments.specs import Spec, constant_spec, torch_spec
from harness.environments.uv import UvError, resolve
from harness.errors import UsageError
from harness.graphs.file import READER
from harness.models.catalogue import Selection
from harness.results.errors import errors
from harness.results.records import Cell, Results
from harness.runner.releases import wanted_releases
from harness.runner.session import Session
from harness.settings import Settings


class ReleaseResults(Struct, frozen=True):
    """The results of running the selected cells with one release."""

    version: str
    results: Results

    @property
    def cells(self) -> list[Cell]:
        """Return the cells that count as evidence."""
        return [cell for cell in self.results.cells if cell.status.counts]

    @property
    def problem(self) -> str:
        return next(iter(errors(self.results)), "no cell ran")


class ReleaseRunner:
    """Runs the same cells again and again, with only the release of one package varying."""

    def __init__(self, package: str, settings: Settings, selection: Selection, ledger: Ledger) -> None:
        self.package, self.settings, self.selection = package, settings, selection
        self._ledger, self._made = ledger, set[Path]()

    def close(self) -> None:
        self._remove(self._made)

    def spec(self, version: str, held: Sequence[str] = ()) -> Spec:
        """Return the environment that holds this release."""
        for spec in _specs(self._settings(version, held)):
            if self.package in map(distribution, (*spec.packages, *spec.added)):
                return spec
        raise UsageError(f"no selected runtime uses {self.package}: change --runtime or --package")

    def attempt(self, version: str, held: Sequence[str] = ()) -> ReleaseResults:
        """Run the cells with this release. `held` holds pins for other packages."""
        settings, ledger = self._settings(version, held), Ledger()
        varying = folder_of(self.spec(version, held))
        self._made |= {folder for folder in map(folder_of, _specs(settings)) if not folder.exists()}
        try:
            with Session(settings) as session:
                run(session, self.selection, ledger)
        finally:
            self._remove({varying})
        tried = ReleaseResults(version, ledger.results())
        if tried.cells:
            self._ledger.absorb(replace(tried.results, cells=tried.cells, problems=()))
        return tried

    def holdable(self, version: str, moved: dict[str, str], packages: dict[str, str]) -> list[str]:
        """Return pins that keep the `moved` packages at their versions in `packages`, where this release allows it."""
        spec = self.spec(version)
        if spec.torch is None or not moved:  # a runtime's environment already keeps its pins wherever they fit
            return []
        prefer = "\n".join(f"{name}=={its}" for name, its in packages.items() if name != self.package)
        try:
            pins = resolve([*spec.packages, *spec.added], find_python(spec.python), prefer=prefer).split()
        except UvError:
            return []
        return [pin for name, its in moved.items() if (pin := f"{name}=={its}") in pins]

    def _settings(self, version: str, held: Sequence[str]) -> Settings:
        pins = [*held, *([] if self.package == "torch" else [f"{self.package}=={version}"])]
        given = [wanted for wanted in self.settings.requirements if distribution(wanted) not in map(distribution, pins)]
        torch = (version,) if self.package == "torch" else self.settings.torch
        return replace(self.settings, torch=torch, requirements=(*given, *pins))

    def _remove(self, folders: set[Path]) -> None:
        for folder in folders & self._made:
            remove(folder)
            self._made.discard(folder)


def _specs(settings: Settings) -> list[Spec]:
    """Return each of the harness's own environments that a run needs."""
    releases = [wanted for wanted in wanted_releases(settings) if isinstance(wanted, str)]
    constants = [READER, *(matrix().runtime_named(runtime).environment for runtime in settings.runtimes)]
    return [
        *(torch_spec(version, settings.requirements) for version in releases),
        *(constant_spec(name, settings.requirements) for name in constants),
    ]
