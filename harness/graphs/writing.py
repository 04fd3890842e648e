"""Writing a graph where the user asked, without ever touching another file.

No file of weights is replaced, not even that of the graph which is, since nothing shows which other graphs read it.
New weights take a free name and are in place first. So one rename goes from the old pair to the new one.
"""

import itertools
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.errors import UsageError
from harness.files import check_writable
from harness.graphs.file import GraphFile
from harness.progress import say


def sidecar_name(out: Path) -> str:
    """Return a name for weights that no file has, and that the graph now at `out` does not ask for."""
    numbered = (f"{out.name.lstrip('.')}.{number}.data" for number in itertools.count(2))
    names = itertools.chain([_usual_name(out)], numbered)
    return next(name for name in names if not os.path.lexists(out.parent / name) and not _mentions(out, name))


def check_destination(out: Path, sources: Iterable[Path]) -> None:
    if out.is_dir():
        raise UsageError(f"--out {out} is a folder: give the name of the file to write")
    for source in sources:
        if out.exists() and out.samefile(source):
            raise UsageError(f"writing {out} would overwrite {source.name}, which is never touched: give another --out")
    check_writable(out, is_file=True)


def write(graph: GraphFile, out: Path, sources: Sequence[Path]) -> list[Path]:
    """Write the graph and its weights, and return their paths."""
    return write_all({out: graph}, sources)


def write_all(graphs: Mapping[Path, GraphFile], sources: Sequence[Path]) -> list[Path]:
    """Write graphs that go to one folder. All are copied before any is put in place, so a full disk changes nothing."""
    for out in graphs:
        check_destination(out, sources)
    parent, written = next(iter(graphs)).parent, []
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".harness-", dir=parent) as folder:
        for out, graph in graphs.items():
            _copy(graph.path, Path(folder, out.name))
            for name in graph.sidecars:
                _copy(graph.path.with_name(name), Path(folder, name))
        for out, graph in graphs.items():
            written += _put_in_place(Path(folder), out, [out.with_name(name) for name in graph.sidecars])
    return written


def _put_in_place(folder: Path, out: Path, weights: Sequence[Path]) -> list[Path]:
    staged, claimed = folder / out.name, []
    try:
        for target in weights:
            _claim(target)
            claimed.append(target)
            os.replace(folder / target.name, target)
        os.replace(staged, out)
    finally:
        if staged.exists():
            for target in claimed:
                target.unlink()
    if weights and (usual := out.with_name(_usual_name(out))) not in weights and usual.exists():
        say(f"{usual} is left as it was, and the new graph does not read it. Delete it if no other graph does.")
    return [out, *weights]


def _usual_name(out: Path) -> str:
    return f"{out.name.lstrip('.')}.data"


def _mentions(graph: Path, name: str) -> bool:
    if not graph.is_file() or not graph.stat().st_size:
        return False
    with graph.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(os.fsencode(name)) >= 0


def _copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("rb+") as stream:
        os.fsync(stream.fileno())


def _claim(target: Path) -> None:
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        raise UsageError(f"{target} appeared during the run and is never replaced, so nothing was written") from None
