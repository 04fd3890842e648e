"""The job that runs graphs for a script, whose environment need not hold the runtime. Nothing is unpickled."""

from __future__ import annotations

import contextlib
import json
import os
from multiprocessing import connection
from typing import Any, Iterator, Mapping

from harness import wire
from harness.facts import Feed, File, Run, RuntimeModule
from harness.workers import runtimes
from harness.workers.onnx.running import flat
from harness.workers.process import failures, tensors

MOST_LOADED = 32  # where a runtime compiles for each shape


def serve(module: RuntimeModule, socket: str) -> bool:
    """Answer one script until it ends. The controller connects too, in case the script never did."""
    runtime = runtimes.imported(module.name)
    loaded: dict[Any, runtimes.Runner] = {}
    with _short(socket) as address, connection.Listener(address, "AF_UNIX") as listener, listener.accept() as script:
        while True:
            try:
                graph, saved, folder = wire.unpacked(json.loads(script.recv_bytes()))
            except EOFError:
                return True
            feeds = {name: tensors.read(feed) for name, feed in saved.items()}
            key = graph.path, tuple(feed.shape for feed in saved.values()) if module.compiles else ()
            try:
                if key not in loaded:
                    if len(loaded) == MOST_LOADED:
                        loaded.clear()
                    loaded[key] = runtime.load(graph.path, feeds, **module.options)
                with tensors.written_to(folder):
                    run = Run(list(map(tensors.write, flat(loaded[key](feeds)))))
            except Exception as error:
                run = Run(failure=runtimes.unwrapped(runtime, failures.observed_in_library(error)))
            script.send_bytes(json.dumps(wire.packed(run)).encode())


def connected(socket: str) -> Any:
    with _short(socket) as address:
        return connection.Client(address, "AF_UNIX")


def asked(server: Any, graph: File, feeds: Mapping[str, Feed], folder: str) -> Run:
    server.send_bytes(json.dumps(wire.packed([graph, feeds, folder])).encode())
    run: Run = wire.unpacked(json.loads(server.recv_bytes()))
    return run


@contextlib.contextmanager
def _short(socket: str) -> Iterator[str]:
    """The address of a socket has at most 107 bytes, and a path may have more."""
    folder = os.open(os.path.dirname(socket), os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(socket)}"
    finally:
        os.close(folder)
