"""A worker warms up once, forks as many workers as are wanted, and runs each job in a process of its own.

Requests and replies are lines of JSON. The first request is the warm-up, which is also the canary. A fork that is
handed a socket besides its pipes is a branch: it does one more warm-up, and then forks workers of its own.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import IO

from harness.workers import Json
from harness.workers.process import jobs, processes, snapshots
from harness.workers.process.failures import clean

LOG_BYTES = 4096


def main(arguments: list[str]) -> None:
    if arguments:
        _run_one(json.loads(arguments[0]), json.loads(arguments[1]))
    # The libraries print freely, so the protocol moves to descriptors of its own.
    requests: IO[bytes] = os.fdopen(os.dup(0), "rb")
    replies: IO[bytes] = os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    warm_up = json.loads(requests.readline())
    handover = socket.socket(fileno=warm_up["handover"]) if processes.CAN_FORK else None
    gc.disable()  # imports leave little garbage, and looking for it takes a fifth of their time
    _send(replies, jobs.attempt(lambda: jobs.call(warm_up)))
    os.dup2(null, 2)
    gc.collect()
    gc.freeze()  # or each child's collections would copy the whole heap
    gc.enable()
    if handover and warm_up["many_jobs"]:
        processes.gather_into_huge_pages()
    serve(requests, replies, handover, warm_up)


def serve(requests: IO[bytes], replies: IO[bytes], handover: socket.socket | None, warm_up: Json) -> None:
    """Do jobs until the controller hangs up, and then end the process."""
    if handover:
        requests, replies = _fork_workers(requests, replies, handover)
    processes.adopt_orphans()
    for line in requests:
        job = json.loads(line)
        try:
            reply = _forked(job, requests, replies) if handover else _spawned(warm_up, job)
        except OSError as error:
            reply = jobs.of_machine(str(error.strerror))
        _send(replies, reply)
    os._exit(0)


def _send(replies: IO[bytes], message: Json) -> None:
    replies.write(json.dumps(message).encode() + b"\n")
    replies.flush()


def _fork_workers(requests: IO[bytes], replies: IO[bytes], handover: socket.socket) -> tuple[IO[bytes], IO[bytes]]:
    """Fork a worker or reap one at each request. This returns only in a new worker, with that worker's pipes."""
    for line in requests:
        request = json.loads(line)
        snapshot, dying = request.pop("snapshot", None), request.get("reap")
        pipes = () if dying else snapshots.receive_descriptors(handover)
        if snapshot is not None:
            _send(replies, snapshots.relay(snapshot, request, pipes))
            for descriptor in pipes:
                os.close(descriptor)
            continue
        if dying:
            _send(replies, {"end": "done", "value": processes.exit_code(os.waitpid(dying, 0)[1])})
            continue
        pid = None
        with contextlib.suppress(OSError):  # the controller reports a fork that failed
            pid = os.fork()
        if pid == 0:
            for inherited in (requests, replies, handover):
                inherited.close()
            for descriptor in pipes:
                os.set_inheritable(descriptor, False)
            requests, replies = os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb")
            if len(pipes) == 2:
                return requests, replies
            _warm_branch(requests, replies)
            return _fork_workers(requests, replies, socket.socket(fileno=pipes[2]))
        for descriptor in pipes:
            os.close(descriptor)
        _send(replies, {"end": "done", "value": pid})
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def _warm_branch(requests: IO[bytes], replies: IO[bytes]) -> None:
    """This warm-up runs a user's code, so it is contained as a job is. It fails if it leaves a process running."""
    line, pid = requests.readline(), os.getpid()
    if not line:
        os._exit(0)
    warm_up = json.loads(line)
    processes.become_job(warm_up["memory"])
    processes.adopt_orphans()
    gc.collect(1)
    with processes.ending_with(requests.fileno()):
        reply = jobs.attempt(lambda: jobs.call(warm_up))
    if os.getpid() != pid:  # a copy that the user's code forked
        os._exit(0)
    _send(replies, {"end": "fault", "detail": "it started a process"} if processes.end_children() else reply)


def _forked(job: Json, requests: IO[bytes], replies: IO[bytes]) -> Json:
    with contextlib.ExitStack() as unless_forked:
        (log_read, log_write), (alive_read, alive_write) = _pipe(unless_forked), _pipe(unless_forked)
        pid = os.fork()
        unless_forked.pop_all()
    if pid == 0:
        try:
            for descriptor in (requests.fileno(), replies.fileno(), log_read, alive_read):
                os.close(descriptor)
            os.dup2(log_write, 1)
            os.dup2(log_write, 2)
            processes.become_job(job["memory"])
            gc.collect(1)  # some exports depend on when the collector runs, so each job starts its count anew
            jobs.perform(job)
        finally:
            os._exit(0)
    os.close(log_write)
    os.close(alive_write)
    try:
        _send(replies, {"started": pid})
        status, log = _watch(pid, job["timeout"], requests.fileno(), log_read, alive_read)
    finally:
        processes.end_descendants(pid)
        os.close(log_read)
        os.close(alive_read)
    return jobs.collect(job, status, clean(log.decode(errors="replace")))


def _pipe(closing: contextlib.ExitStack) -> tuple[int, int]:
    ends = os.pipe()
    for descriptor in ends:
        closing.callback(os.close, descriptor)
    return ends


def _watch(pid: int, timeout: float, controller: int, log_pipe: int, alive_pipe: int) -> tuple[int | None, bytes]:
    """Wait for the job. Return its exit code (None if it passed its deadline) and the end of what it printed."""
    deadline, log = time.monotonic() + timeout, b""
    watched = [controller, log_pipe, alive_pipe]
    while time.monotonic() < deadline:
        # A grandchild may hold the pipes open, so they only hint at when to ask for the process.
        ready = select.select(watched, [], [], 0.05 if alive_pipe in watched else 0.001)[0]
        if controller in ready:  # it sends nothing during a job, so it is gone
            processes.end_descendants(pid)
            os._exit(0)
        for pipe in ready:
            chunk = os.read(pipe, 1 << 16)
            log = (log + chunk)[-LOG_BYTES:]
            if not chunk:
                watched.remove(pipe)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            if log_pipe in watched and select.select([log_pipe], [], [], 0)[0]:  # its last words
                log = (log + os.read(log_pipe, 1 << 16))[-LOG_BYTES:]
            return processes.exit_code(status), log
    return None, log


def _spawned(warm_up: Json, job: Json) -> Json:
    """Run the job in a new interpreter, which warms up for itself. This is for systems without a fork."""
    options = [f"-X{name}={value}" for name, value in sys._xoptions.items()]
    command = [sys.executable, *(["-B"] if sys.dont_write_bytecode else []), *options, sys.argv[0]]
    process = subprocess.Popen([*command, json.dumps(warm_up), json.dumps(job)], stdin=subprocess.PIPE)
    try:
        return jobs.collect(job, process.wait(job["timeout"]), "")
    except subprocess.TimeoutExpired:
        return jobs.collect(job, None, "")
    finally:
        process.kill()
        process.communicate()


def _run_one(warm_up: Json, job: Json) -> None:
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def end_with_parent() -> None:
        os.read(parent, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    jobs.perform(job, warm_up)
    os._exit(0)
