"""The Python that makes an example of a saved probe."""

import ast
import json
from collections.abc import Sequence
from pathlib import Path

from harness.facts import Feed, Layout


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
