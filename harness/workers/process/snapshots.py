"""Copies of a process, kept as it stood at some moment, that fork workers of their own.

A worker's warm-up may start a process that takes snapshots. Each is handed to the worker as a pair of sockets. The
worker then passes on to a snapshot each request of the controller's that names it.
"""

from __future__ import annotations

import array
import json
import os
import socket
from typing import IO, Callable, NamedTuple, Sequence

from harness.workers import Json

Serve = Callable[[IO[bytes], IO[bytes], socket.socket], None]


class _Snapshot(NamedTuple):
    talk: socket.socket
    handover: socket.socket


_kept: list[_Snapshot] = []


def send_descriptors(over: socket.socket, descriptors: Sequence[int]) -> None:
    over.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))])


def receive_descriptors(over: socket.socket) -> Sequence[int]:
    """Return the two or three that were sent, or none if the other end has closed."""
    received = over.recvmsg(1, socket.CMSG_SPACE(3 * array.array("i").itemsize))[1]
    return array.array("i", received[0][2]) if received else ()


def take(keeper: socket.socket, serve: Serve) -> None:
    """Leave a copy of this process, which calls `serve`. It is no child of this one, which may wait for its own."""
    (talk, its_talk), (handover, its_handover) = socket.socketpair(), socket.socketpair()
    pid = os.fork()
    if pid == 0:
        try:
            if os.fork() == 0:
                for inherited in (keeper, talk, handover):
                    inherited.close()
                serve(its_talk.makefile("rb"), its_talk.makefile("wb"), its_handover)
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    send_descriptors(keeper, [talk.fileno(), handover.fileno()])
    for end in (talk, its_talk, handover, its_handover):
        end.close()


def keep(keeper: socket.socket) -> bool:
    """Receive one snapshot, which gets the next number. Return False if there will be no more."""
    descriptors = receive_descriptors(keeper)
    if descriptors:
        _kept.append(_Snapshot(*(socket.socket(fileno=descriptor) for descriptor in descriptors)))
    return bool(descriptors)


def relay(number: int, request: Json, descriptors: Sequence[int]) -> Json:
    """Return a snapshot's reply. One that has died names no worker."""
    snapshot = _kept[number]
    try:
        if descriptors:
            send_descriptors(snapshot.handover, descriptors)
        snapshot.talk.sendall(json.dumps(request).encode() + b"\n")
        with snapshot.talk.makefile("rb") as replies:
            reply: Json = json.loads(replies.readline())
    except (OSError, ValueError):
        return {"end": "done", "value": None}
    return reply
