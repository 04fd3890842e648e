"""Opening an ONNX file that the harness did not write. The file is data, and is never trusted."""

from pathlib import Path

from harness.errors import HarnessError, UsageError
from harness.facts import File
from harness.facts.graphs import Graph
from harness.files import file_digest
from harness.graphs.file import GraphFile, read_graph, reader_role
from harness.graphs.weights import with_weights
from harness.runner.calls import call, workers
from harness.runner.session import Session


def open_file(session: Session, path: Path, shown: str) -> GraphFile:
    """Raise UsageError, under the name `shown`, if the file is not ONNX, is past a limit or lacks its weights."""

    def opened() -> GraphFile:
        digest = file_digest(path)
        refused = session.job(
            reader_role(session), call(workers.fixes.repair.limits.reasons_to_refuse, File(str(path), digest))
        )
        if refused.value:
            raise UsageError(f"{shown}: {refused.value[0]}")
        read = refused if refused.value is None else read_graph(session, path, digest)
        if not isinstance(read.value, Graph):
            raise HarnessError(f"{shown} could not be read: {read.detail}")
        return with_weights(session, path, read.value, shown)

    status = path.stat()
    return session.once(("opened", path, status.st_mtime_ns, status.st_size), opened)
