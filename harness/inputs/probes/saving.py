"""A failing probe as a file, and the Python that makes an example of it."""

import ast
import io
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.facts import Feed, Layout
from harness.files import digest, write_atomically
from harness.graphs.feeding import loaded

FOLDER = "probes"


def save(out: Path, case: str, layout: Layout, feeds: Sequence[Feed]) -> str:
    """Return the file's path within `out`. Its name follows from its content, so it replaces nothing else."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # np.savez refuses an input that is called `file`
        for given, feed in zip(layout.inputs, feeds, strict=True):
            with archive.open(zipfile.ZipInfo(f"{given.name}.npy"), "w", force_zip64=True) as member:
                np.save(member, loaded(feed))
    content = digest([(given.name, feed.identity) for given, feed in zip(layout.inputs, feeds, strict=True)])
    name = f"{FOLDER}/{re.sub(r'[^A-Za-z0-9_]+', '-', case[:60]).strip('-')}-{content[:10]}.npz"
    write_atomically(out / name, buffer.getvalue())
    return name


def example_source(path: Path, layout: Layout, feeds: Sequence[Feed]) -> str:
    """Write lines that set `probe`. An argument that has no literal is read from the first `example`."""
    values = {}
    for given, feed in zip(layout.inputs, feeds, strict=True):
        saved = f"saved[{given.name!r}]"
        view = ".view(torch.bfloat16)" if feed.dtype == "bfloat16" else ""
        values[given.variable] = f"torch.from_numpy({saved}){view}" if given.kind == "tensor" else f"{saved}.item()"

    class Loading(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.parse(values[node.id], mode="eval").body if node.id in values else node

    call = Loading().visit(ast.parse(f"dict({', '.join(layout.arguments)})", mode="eval").body)
    example = ast.unparse(call if call.keywords else ast.Tuple(call.args))
    return f"{layout.helpers}saved = numpy.load({json.dumps(path.as_posix(), ensure_ascii=False)})\nprobe = {example}"
