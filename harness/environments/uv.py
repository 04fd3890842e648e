"""Call uv, the installer."""

import datetime
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from harness.environments.stream import last_words, stream
from harness.errors import BrokenEnvironmentError

# These would send packages to another environment than the one we name.
_MISLEADING = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "PYTHONPATH", "PYTHONHOME")


class UvError(BrokenEnvironmentError):
    """uv failed. The message is uv's own, on one line."""

    @property
    def unsatisfiable(self) -> bool:
        """Say whether the requirements are at fault, rather than the network or the disk."""
        return "No solution found" in str(self)


def uv(
    *arguments: str | Path,
    cwd: Path | None = None,
    without: Sequence[str] = (),
    on_line: Callable[[str], object] = str,
) -> str:
    """Run uv and return what it printed. `on_line` gets each line as it comes."""
    environ = {name: value for name, value in os.environ.items() if name not in (*_MISLEADING, *without)}
    code, output = stream([find_uv_bin(), "--color", "never", *arguments], environ, cwd, on_line)
    if code:
        raise UvError(last_words(output))
    return output


def resolve(
    requirements: Sequence[str],
    python: str | Path,
    *,
    prefer: str = "",
    limits: Sequence[str] = (),
    as_of: datetime.date | None = None,
    exempt: Mapping[str, datetime.date] | None = None,
    options: Sequence[str] = (),
) -> str:
    """Pin the requirements and all they need, keeping the pins of `prefer` wherever they still fit."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "wanted.txt").write_text("\n".join(requirements), encoding="utf-8")
        (folder / "limits.txt").write_text("\n".join(limits), encoding="utf-8")
        (folder / "pins.txt").write_text(prefer, encoding="utf-8")
        dates = ["--exclude-newer", _end_of(as_of)] if as_of else []
        for package, date in (exempt or {}).items():
            dates += ["--exclude-newer-package", f"{package}={_end_of(date)}"]
        uv(
            *("pip", "compile", "wanted.txt", "-c", "limits.txt", "-o", "pins.txt", "--python", python),
            *("--no-header", "--no-annotate", "--quiet", *dates, *options),
            cwd=folder,
            # torch's own index has no upload dates, and its local tags (+cpu) must stay out of the pins.
            without=["UV_TORCH_BACKEND"],
        )
        return (folder / "pins.txt").read_text(encoding="utf-8")


def _end_of(date: datetime.date) -> str:
    return f"{date.isoformat()}T23:59:59Z"
