"""The job that runs graphs for a script, whose environment need not hold the runtime. Nothing is unpickled."""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
from multiprocessing import connection
from typing import Any, Iterator, Mapping

from harness import wire
from harness.facts import Feed, File
from harness.facts.runs import Run, RuntimeModule
from harness.workers import runtimes
from harness.workers.onnx.running import flat
from harness.workers.process import failures, tensors

MOST_LOADED = 32  # where a runtime compiles for each shape


def serve(module: RuntimeModule, address: str, stop: str) -> bool:
    """Answer one script until it ends. Should it never connect, the file `stop` ends the wait."""
    with socket.socket(socket.AF_UNIX) as listener:
        with _short(address + "~") as short:
            listener.bind(short)
        listener.listen()
        os.rename(address + "~", address)
        while not select.select([listener], [], [], 0.02)[0]:
            if os.path.exists(stop):
                return False
        return _answer(module, connection.Connection(listener.accept()[0].detach()))


def _answer(module: RuntimeModule, script: Any) -> bool:
    runtime = runtimes.imported(module.name)
    loaded: dict[Any, runtimes.Runner] = {}
    with script:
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


def connected(address: str) -> Any:
    with _short(address) as short:
        return connection.Client(short, "AF_UNIX")


def asked(server: Any, graph: File, feeds: Mapping[str, Feed], folder: str) -> Run:
    server.send_bytes(json.dumps(wire.packed([graph, feeds, folder])).encode())
    run: Run = wire.unpacked(json.loads(server.recv_bytes()))
    return run


@contextlib.contextmanager
def _short(address: str) -> Iterator[str]:
    """The address of a socket has at most 107 bytes, and a path may have more."""
    folder = os.open(os.path.dirname(address), os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(address)}"
    finally:
        os.close(folder)
