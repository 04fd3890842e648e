"""Writing a graph where the user asked, without ever touching the files that it was made from."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.engine.graph import GraphFile
from harness.errors import UsageError
from harness.files import check_writable


def sidecar_name(out: Path) -> str:
    return f"{out.name.lstrip('.')}.data"


def check_destination(out: Path, sources: Iterable[Path]) -> None:
    if out.is_dir():
        raise UsageError(f"--out {out} is a folder: give the name of the file to write")
    for source in sources:
        if out.exists() and out.samefile(source):
            raise UsageError(f"writing {out} would overwrite {source.name}, which is never touched: give another --out")
    check_writable(out, is_file=True)


def write(graph: GraphFile, out: Path, sources: Sequence[Path]) -> list[Path]:
    """Write the graph and its weights, and return their paths.

    All are copied before any is put in place, so a full disk changes nothing.
    """
    copies = {**{out.with_name(name): graph.path.with_name(name) for name in graph.sidecars}, out: graph.path}
    for target in copies:
        check_destination(target, sources)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".harness-", dir=out.parent) as folder:
        for target, source in copies.items():
            shutil.copyfile(source, Path(folder, target.name))
        for target in copies:
            os.replace(Path(folder, target.name), target)
    return list(reversed(copies))
