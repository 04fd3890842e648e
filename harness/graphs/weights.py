"""Finding the external weights of a file that is not trusted, and laying them out as every library will open them."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness.errors import UsageError
from harness.facts.graphs import Graph, Sidecar
from harness.files import file_digest
from harness.graphs.file import GraphFile
from harness.runner.session import Session


def with_weights(session: Session, path: Path, facts: Graph, shown: str) -> GraphFile:
    """Return the file, or a copy that lasts as long as the session if links are involved.

    onnx and onnx-ir refuse weights behind a symbolic link, and weights that have several hard links.
    """
    weights = weight_files(path, facts, shown)
    if any(_is_linked(path, location, file) for location, file in weights.items()):
        path = _copied(path, weights, Path(tempfile.mkdtemp(dir=session.store.scratch)))
    return GraphFile(path, facts, {location: file_digest(path.parent / location) for location in weights})


def weight_files(path: Path, facts: Graph, shown: str) -> dict[str, Path]:
    """Return the real file for each location that the graph names, or raise UsageError under the name `shown`."""
    folder = path.parent
    if not any(os.path.lexists(folder / sidecar.location) for sidecar in facts.sidecars):
        folder = path.resolve().parent  # a link to the graph alone leaves the weights beside its target
    return {sidecar.location: _checked(path, folder, sidecar, shown) for sidecar in facts.sidecars}


def _checked(graph: Path, folder: Path, sidecar: Sidecar, shown: str) -> Path:
    about, location = f"{shown} keeps weights in {sidecar.location!r}", Path(os.path.normpath(sidecar.location))
    rule = "external weights must lie inside the file's own folder"
    if "\0" in sidecar.location or location.anchor or os.pardir in location.parts:
        raise UsageError(f"{about}, and {rule}")
    file = Path(os.path.realpath(folder / sidecar.location))
    if not os.path.isfile(file):
        raise UsageError(
            f"{about}, which is missing. Put it beside the file, "
            "or export with external_data=False to keep weights of up to 2 GB in the file itself"
        )
    if not any(map(file.is_relative_to, _own_folders(graph))):
        raise UsageError(f"{about}, a link to {file}, and {rule}. If that file is meant, copy it in place of the link")
    if file.stat().st_size < sidecar.size:
        raise UsageError(f"{about}, which is truncated")
    return file


def _own_folders(graph: Path) -> list[Path]:
    """Return where a link to weights may lead: the folder of the graph, and those that its own link leads to.

    A link to anywhere else could make an unpacked archive read any file of the user's.
    """
    folders = [graph.parent.resolve(), graph.resolve().parent]
    if graph.is_symlink():
        linked = (graph.parent / graph.readlink()).parent.resolve()
        if linked.name == "blobs":
            # In the Hugging Face cache, a repository's blob may be a link in turn, into those that all of them share.
            folders += [linked, linked.parent.parent / "blobs"]
    return folders


def _is_linked(graph: Path, location: str, file: Path) -> bool:
    return graph.is_symlink() or file != graph.parent.resolve() / location or file.stat().st_nlink > 1


def _copied(graph: Path, weights: Mapping[str, Path], folder: Path) -> Path:
    for location, file in {**weights, graph.name: graph}.items():
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / location)
    return folder / graph.name
