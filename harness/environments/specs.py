"""Work out what an environment should hold, before anything is installed."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from harness.environments.machines import this_machine
from harness.environments.matrix import ORT_RELEASE, Machine, Target, constraints_path, distribution, matrix
from harness.errors import UsageError
from harness.files import digest, file_digest

PLUGIN_PROVIDERS = "onnxruntime-ep-"  # how the names of their packages begin


class Spec(Struct, frozen=True, kw_only=True):
    name: str  # "torch112" or "ort"; "torch-1.13.0" for a release outside the matrix
    python: str
    gigabytes: float
    packages: tuple[str, ...]
    pins: str  # the committed constraints, or those of the nearest entry
    locked: bool  # whether `pins` were resolved for exactly these packages
    added: tuple[str, ...] = ()  # by --with
    torch: str | None = None
    setup: tuple[str, ...] = ()
    lacks: str | None = None  # one of `packages` that has no wheel for this machine
    target: Target | None = None

    @property
    def has_own_runtime(self) -> bool:
        """Say whether --with put another build of a runtime in this environment."""
        builds = {build for entry in matrix().constant.values() for build in entry.builds}
        return any(distribution(requirement) in builds for requirement in self.added)

    @property
    def folder_name(self) -> str:
        wheels = [file_digest(path) for requirement in self.added if (path := _local_path(requirement))]
        more = [*self.setup, *filter(None, [self.target])]
        return f"{self.name}-{digest(self.python, self.packages, self.pins, self.added, wheels, *more)[:8]}"

    @property
    def title(self) -> str:
        return self.name + (f" with {', '.join(self.added)}" if self.added else "")


def torch_spec(version: str, requirements: Sequence[str] = ()) -> Spec:
    """Describe the environment of one torch release, with those of the --with requirements that belong in it."""
    name = matrix().nearest(version)
    entry = matrix().torch[name]
    added = for_torch(requirements)
    packages = _without((f"torch=={version}", *_packages_here(name, entry.packages)), added)
    return Spec(
        name=name if entry.version == version else f"torch-{version}",
        python=entry.python,
        gigabytes=entry.gigabytes,
        packages=packages,
        pins=_pins_here(name),
        locked=entry.version == version and not added,
        added=added,
        torch=version,
        lacks=_lacking_here(name, packages),
    )


def newest_torch() -> Spec:
    return torch_spec(matrix().versions[-1])


def constant_spec(name: str, requirements: Sequence[str] = ()) -> Spec:
    if name.startswith(ORT_RELEASE):
        return _ort_release(name.removeprefix(ORT_RELEASE))
    if name not in matrix().constant:
        return _of_another_package(name)
    entry = matrix().constant[name]
    family = entry.like or name
    own = tuple(requirement for requirement in requirements if _runtime_named(requirement) == family)
    runs_models = any(host.environment == name for host in matrix().host.values())
    added, builds = for_torch(requirements) if runs_models else own, matrix().constant[family].builds
    has_build = any(distribution(requirement) in builds for requirement in own)
    kept = [package for package in entry.packages if not (has_build and distribution(package) in builds)]
    packages = _without(_packages_here(name, kept), added)
    return Spec(
        name=name,
        python=entry.python,
        gigabytes=entry.gigabytes,
        packages=packages,
        pins=_pins_here(name),
        locked=not added,
        added=added,
        setup=entry.setup,
        target=entry.target and replace(entry.target, date=entry.date),
        lacks=_lacking_here(name, packages),
    )


def _ort_release(version: str) -> Spec:
    """Every release runs with numpy 1, and the older ones with no other."""
    build = f"onnxruntime=={version}{'.*' if version.count('.') == 1 else ''}"
    spec = constant_spec("ort", [build])
    return replace(spec, packages=("numpy<2", "ml-dtypes"))


def _of_another_package(name: str) -> Spec:
    runtime = next(runtime for runtime in matrix().runtime.values() if runtime.environment == name)
    packages = (*runtime.packages, "numpy", "ml-dtypes")
    return Spec(name=name, python=runtime.python, gigabytes=0.3, packages=packages, pins="", locked=True)


def named_spec(name: str, requirements: Sequence[str] = ()) -> list[Spec]:
    """Return the environments that a name on the command line stands for."""
    if (runtime := matrix().runtime.get(name.lower())) and runtime.environment in matrix().constant:
        name = runtime.environment
    others = {runtime.environment for runtime in matrix().runtime.values()}
    if name.lower() in (*matrix().constant, *others) or re.fullmatch(r"ort@1\.\d+(\.\d+)?", name.lower()):
        return [constant_spec(name.lower(), requirements)]
    return [torch_spec(version, requirements) for version in matrix().releases([name])]


def for_torch(requirements: Sequence[str]) -> tuple[str, ...]:
    return tuple(requirement for requirement in requirements if _runtime_named(requirement) is None)


def checked_requirement(text: str) -> str:
    """Check one --with value, and return it in the spelling that uv takes."""
    text = text.strip()
    if text.lower().endswith(".whl") and " @ " not in text:
        text = f"{distribution(text)} @ {Path(text).expanduser().resolve().as_uri()}"
    try:
        text = str(Requirement(text))
    except InvalidRequirement as error:
        raise UsageError(f"--with {text!r} is neither a requirement, such as 'timm>=1', nor a wheel") from error
    path = _local_path(text)
    if path and not path.is_file():
        raise UsageError(f"--with needs a wheel, and {path} is no file. To test a source tree, use --python")
    return text


def _differences() -> Machine:
    return matrix().machine.get(this_machine(), Machine())


def _packages_here(name: str, packages: Sequence[str]) -> list[str]:
    """Return an entry's packages, without the versions that this machine's own pins replace."""
    replaced = set(map(distribution, _differences().pins.get(name, ())))
    return [distribution(package) if distribution(package) in replaced else package for package in packages]


def _pins_here(name: str) -> str:
    own = _differences().pins.get(name, ())
    replaced = set(map(distribution, own))
    committed = constraints_path(name).read_text(encoding="utf-8").splitlines()
    kept = [line for line in committed if line.partition("==")[0] not in replaced]
    return "".join(f"{line}\n" for line in (*kept, *own))


def _lacking_here(name: str, packages: Sequence[str]) -> str | None:
    lacking = _differences().lacks.get(name)
    return lacking if lacking in packages else None


def _runtime_named(requirement: str) -> str | None:
    if distribution(requirement).startswith(PLUGIN_PROVIDERS):
        return "ort"
    return next((name for name, entry in matrix().constant.items() if distribution(requirement) in entry.builds), None)


def _without(packages: Sequence[str], overrides: Sequence[str]) -> tuple[str, ...]:
    """Drop the packages that `overrides` replace. An override that names no version replaces nothing."""
    replaced = {distribution(text) for text in overrides if Requirement(text).specifier or Requirement(text).url}
    return tuple(package for package in packages if distribution(package) not in replaced)


def _local_path(requirement: str) -> Path | None:
    url = urlparse(Requirement(requirement).url or "")
    return Path(url2pathname(url.path)) if url.scheme == "file" else None
