"""Run an installer, and feed its output to the progress display."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil


def stream(
    command: Sequence[str | Path],
    environ: Mapping[str, str],
    cwd: Path | None = None,
    on_line: Callable[[str], object] = str,
) -> tuple[int, str]:
    """Run a command, and return its exit status and output. An interruption ends the command's children too."""
    lines = []
    # From the temporary folder, so that the settings of the user's project ([tool.uv]) do not apply.
    with subprocess.Popen(
        command,
        cwd=cwd or tempfile.gettempdir(),
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                on_line(line.strip())
        except BaseException:
            with contextlib.suppress(psutil.Error):
                leader = psutil.Process(process.pid)
                for member in [leader, *leader.children(recursive=True)]:
                    with contextlib.suppress(psutil.Error):
                        member.kill()
            raise
    return process.returncode, "".join(lines)


def last_words(output: str) -> str:
    return " ".join(output.split())[-1500:]
