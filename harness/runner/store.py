"""The store keeps finished jobs, addressed by what went into them. Several processes may share one store.

entries/KEY       a checksum, then the worker's reply
bundles/DIGEST/   the files of a reply, named by their content and never changed
scratch/ID/       one live run's own folder, held by the lock scratch/ID.lock
"""

import contextlib
import hashlib
import os
import shutil
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
import msgspec

from harness.contents import state_of
from harness.files import digest, file_digest
from harness.runner.worker import Reply

_BLOCK = 4096  # what the smallest file takes on disk


class Store:
    def __init__(self, root: Path, limit: int) -> None:
        self.root, self._limit = root, limit
        self._added, self._lock = 0, threading.Lock()
        for name in ("entries", "bundles", "scratch"):
            (root / name).mkdir(parents=True, exist_ok=True)
        with os.scandir(root / "entries") as entries:
            self.began_empty = not any(entries)
        self.scratch = root / "scratch" / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        self._claim = filelock.FileLock(f"{self.scratch}.lock", thread_local=False)
        with self._housekeeping():
            self._claim.acquire()
            self.scratch.mkdir()

    def get(self, key: str) -> tuple[Reply, Path] | None:
        """Return a reply and the folder of its files, or None if it is absent, damaged or read a file that changed."""
        entry = self.root / "entries" / key
        try:
            checksum, _, content = entry.read_bytes().partition(b"\n")
            if checksum != _checksum(key, content):
                return None
            reply = msgspec.json.decode(content, type=Reply)
            bundle = self._bundle(reply)
            os.utime(entry)
            if reply.files:
                os.utime(bundle)
            unchanged = all(state_of(path) == known for path, known in reply.reads.items())
        except (OSError, msgspec.DecodeError):
            return None
        return (reply, bundle) if unchanged and _holds(bundle, reply) else None

    def put(self, key: str, reply: Reply, folder: Path) -> Path:
        """Take over a job's folder, and return where its files are now."""
        bundle, added = self._bundle(reply), _size(folder)
        if reply.files:
            if bundle.exists() and not _holds(bundle, reply):
                shutil.rmtree(bundle, ignore_errors=True)
                with contextlib.suppress(OSError):
                    bundle.unlink()
            try:
                folder.rename(bundle)
            except OSError:
                if not _holds(bundle, reply):
                    raise
            os.utime(bundle)
        shutil.rmtree(folder, ignore_errors=True)
        content, draft = msgspec.json.encode(reply), self.scratch / uuid.uuid4().hex
        draft.write_bytes(_checksum(key, content) + b"\n" + content)
        draft.replace(self.root / "entries" / key)
        with self._lock:
            self._added += added + len(content) + _BLOCK
        return bundle

    def close(self) -> None:
        """Drop this run's scratch files and those of dead runs, and keep the store to its limit."""
        with contextlib.suppress(OSError), self._housekeeping():
            self._claim.release()
            oldest_live = self._sweep_scratch()
            tally = self.root / "size"
            try:
                size = int(tally.read_text()) + self._added
            except (OSError, ValueError):
                size = self._limit + 1
            tally.write_text(str(self._trim(oldest_live) if size > self._limit else size))

    def _bundle(self, reply: Reply) -> Path:
        return self.root / "bundles" / digest(reply.files)

    @contextlib.contextmanager
    def _housekeeping(self) -> Iterator[None]:
        with filelock.FileLock(self.root / "lock"):
            yield

    def _sweep_scratch(self) -> float:
        """Remove the scratch folders of runs that have ended, and return when the oldest live run began."""
        oldest = float("inf")
        for path in (self.root / "scratch").glob("*.lock"):
            try:
                with filelock.FileLock(path, timeout=0):
                    shutil.rmtree(path.with_suffix(""), ignore_errors=True)
                    if path.stem != self.scratch.name:  # a killed run never counted what it added
                        (self.root / "size").unlink(missing_ok=True)
                path.unlink(missing_ok=True)
            except filelock.Timeout:
                oldest = min(oldest, int(path.stem.partition("-")[0]) / 1e9)
        return oldest

    def _trim(self, oldest_live: float) -> int:
        """Remove what was used longest ago, but nothing that a live run may hold. Return the size that is left."""
        paths = [*(self.root / "entries").iterdir(), *(self.root / "bundles").iterdir()]
        items = sorted((path.stat().st_mtime, _size(path), path) for path in paths)
        size = sum(taken for _, taken, _ in items)
        target = self._limit * 0.8 if size > self._limit else size
        for _, taken, path in items:
            if size <= target:
                break
            if path.stat().st_mtime < oldest_live - 2:  # file times can be that coarse
                shutil.rmtree(path) if path.is_dir() else path.unlink()
                size -= taken
        return size


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).hexdigest().encode()


def _holds(bundle: Path, reply: Reply) -> bool:
    try:
        return all(file_digest(bundle / name) == known for name, known in reply.files.items())
    except OSError:
        return False


def _size(path: Path) -> int:
    return sum(map(_size, path.iterdir()), _BLOCK) if path.is_dir() else max(path.stat().st_size, _BLOCK)
