"""List a package's releases through uv's resolver, so that the user's own index answers."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.environments.matrix import matrix
from harness.environments.uv import UvError, uv
from harness.errors import UsageError


def named_release(package: str, flag: str, text: str) -> str:
    """Return the version that --from or --to stands for. A torch release is spelt as for --torch."""
    if package == "torch":
        first, *others = matrix().releases([text])
        if others:
            raise UsageError(f"{flag} {text} names {len(others) + 1} releases: give one")
        return first
    try:
        return str(Version(text))
    except InvalidVersion as error:
        raise UsageError(f"{flag} {text!r} is not a version of {package}, such as 1.2.0") from error


def releases_between(package: str, oldest: str, newest: str, pythons: Iterable[str]) -> list[str]:
    """Return the final releases strictly between two, oldest first, that have a wheel here for one of `pythons`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # With its metadata stated here, uv need not fetch a release's requirements, which can mean its whole wheel.
        (folder / "uv.toml").write_text(f'dependency-metadata = [{{ name = "{package}" }}]\n', encoding="utf-8")
        bounds = f"{package}>={oldest},<={newest},!={oldest},!={newest}"
        return sorted({found for python in set(pythons) for found in _matching(bounds, python, folder)}, key=Version)


def _matching(requirement: str, python: str, folder: Path) -> Iterator[str]:
    while True:
        (folder / "wanted.txt").write_text(requirement, encoding="utf-8")
        try:
            uv(
                *("pip", "compile", "wanted.txt", "-o", "found.txt", "--no-deps", "--only-binary", ":all:"),
                *("--python", sys.executable, "--python-version", python, "--prerelease", "disallow"),
                *("--no-header", "--no-annotate", "--quiet"),
                cwd=folder,
                without=["UV_TORCH_BACKEND"],
            )
        except UvError as error:
            if error.unsatisfiable:
                return
            raise UvError(f"cannot list the releases of {requirement.partition('>')[0]}: {error}") from error
        version = Version((folder / "found.txt").read_text(encoding="utf-8").partition("==")[2].split()[0]).public
        yield version
        requirement += f",!={version}"
