"""Note what a stored job learns from the user's files, so that the store can tell when its result is stale.

The watch starts when the job loads the user's code, and lasts until its process ends. Forked parts of the job inherit
it, and all append to one journal in the job's folder, which survives a crash. Each line holds a path and its state, as
`contents.state_of` gives it. An audit hook sees the files that Python opens and the folders that it lists. No event is
raised for asking whether a file exists, so those functions are wrapped. A job that learns something that cannot be
checked later, such as a program's output, says so in the journal and is not stored.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import json
import os
import pathlib
import re
import stat
import sys
import threading
from types import CodeType
from typing import Any, Callable, Sequence

from harness import contents
from harness.workers.process import failures

JOURNAL = ".reads"
# Past these, checking the files again would cost more than the stored result saves.
MOST_PATHS = 10_000
MOST_BYTES = 2 << 30
_UNCHECKABLE = "null"  # the journal's line for it
_OUTSIDE_EVENTS = {"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "socket.connect"}
_LISTING_EVENTS = {"os.listdir", "os.scandir"}
_READING_EVENTS = {"open", "sqlite3.connect", "ctypes.dlopen"}
_TEMPORARY_EVENTS = {"tempfile.mkstemp", "tempfile.mkdtemp"}
_EVENTS = _OUTSIDE_EVENTS | _LISTING_EVENTS | _READING_EVENTS | _TEMPORARY_EVENTS
# These list every folder of sys.path, where any new file would then look like a change. `find_spec` covers imports.
_PATH_SEARCHERS = ("importlib._bootstrap_external", "importlib.metadata", "importlib_metadata")
_FILE_NAME = re.compile(r"[\w ./\\:-]{1,200}\.\w{1,12}")

_watch: _ReadWatch | None = None


def prepare(folder: str, store: str | None) -> None:
    """Call this at the start of a job. `store` is the store's folder, or None if the job will not be stored."""
    global _watch
    _watch = _ReadWatch(os.path.join(folder, JOURNAL), store) if store else None


def start() -> None:
    """Start the watch. Call this before any of the user's code runs."""
    if _watch:
        _watch.start()


def note_named_files(code: CodeType) -> None:
    """Count each file that the source names as read, since native code such as safetensors opens files unseen."""
    if _watch:
        for constant in code.co_consts:
            for value in constant if isinstance(constant, tuple) else [constant]:
                if isinstance(value, CodeType):
                    note_named_files(value)
                elif _watch and isinstance(value, str) and _FILE_NAME.fullmatch(value):
                    _watch.note(value)
                    _watch.note(os.path.join(os.path.dirname(code.co_filename), value))


def parse(journal: str) -> dict[str, str] | None:
    """Return the state of each path, or None if the job must not be stored, as when a file changed while it ran."""
    states: dict[str, str] = {}
    for line in filter(None, journal.split("\n")):
        try:
            path, state = json.loads(line)
        except (TypeError, ValueError):  # _UNCHECKABLE, or a line that was cut short
            return None
        if states.setdefault(path, state) != state:
            return None
    return states


class _ReadWatch:
    def __init__(self, journal: str, store: str) -> None:
        self._journal, self._started, self._forbidden = journal, False, False
        ours = (store, getattr(sys, "pycache_prefix", None) or store)
        self._ignored = ("/proc/", "/sys/", *(os.path.join(os.path.abspath(folder), "") for folder in ours))
        self._temporary: set[str] = set()
        self._seen: dict[str, object] = {}
        self._bytes = 0
        self._thread = threading.local()

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        if not hasattr(sys, "addaudithook"):  # Python 3.7
            self._forbid_storing()
            return
        sys.meta_path.insert(0, self)
        for name in ("stat", "lstat", "access"):
            self._wrap(os, name)
        for name in ("exists", "lexists", "isfile", "isdir"):  # on Windows, these do not call os.stat
            self._wrap(os.path, name)
        self._wrap(os, "open", only_with_dir_fd=True)  # its event leaves that argument out
        accessor = getattr(pathlib, "_NormalAccessor", None)  # up to Python 3.10, it holds the unwrapped os.stat
        if accessor:
            accessor.stat = staticmethod(os.stat)

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                self._on_event(event, arguments, caller=sys._getframe(1).f_globals.get("__name__"))

        sys.addaudithook(hook)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As a finder that finds nothing, note each place where a module of the user's could answer an import."""
        for folder in sys.path if path is None else path:
            stem = os.path.join(os.path.abspath(folder), name.rpartition(".")[2]) if isinstance(folder, str) else ""
            if failures.is_users(stem):
                for suffix in ("", os.sep + "__init__.py", *importlib.machinery.all_suffixes()):
                    self.note(stem + suffix)

    def note(self, given: Any, suffix: str = "", dir_fd: int | None = None) -> None:
        """Note the state of a path, in any form that `os` takes. A file that is only asked about counts as read."""
        if self._forbidden or getattr(self._thread, "busy", False) or not isinstance(given, (str, bytes, os.PathLike)):
            return
        self._thread.busy = True
        try:
            path = os.fsdecode(given)
            if not os.path.isabs(path):
                path = os.path.join(os.getcwd() if dir_fd is None else os.readlink(f"/proc/self/fd/{dir_fd}"), path)
            if self._matters(os.path.abspath(path)):
                self._record(path + suffix)
        except (OSError, ValueError):  # such as a name that is too long, or is not Unicode
            self._forbid_storing()
        finally:
            self._thread.busy = False

    def _on_event(self, event: str, arguments: tuple[Any, ...], caller: str | None) -> None:
        if event in _OUTSIDE_EVENTS:
            self._forbid_storing()
        elif event in _TEMPORARY_EVENTS:
            self._temporary.add(os.path.abspath(os.fsdecode(arguments[0])))
        elif event in _LISTING_EVENTS:
            if isinstance(arguments[0], int):
                self.note("", contents.LISTING, dir_fd=arguments[0])
            elif caller not in _PATH_SEARCHERS:
                self.note(arguments[0] or os.curdir, contents.LISTING)
        elif event != "open" or not arguments[2] & os.O_WRONLY:
            self.note(arguments[0])

    def _matters(self, path: str) -> bool:
        device = path.startswith("/dev/") and not path.startswith("/dev/shm/")
        if device or os.path.join(path, "").startswith(self._ignored) or not failures.is_users(path):
            return False
        return not any(str(place) in self._temporary for place in (path, *pathlib.PurePath(path).parents))

    def _record(self, path: str) -> None:
        version, size = None, 0
        with contextlib.suppress(OSError):
            status = os.stat(path)
            version = (status.st_ino, status.st_size, status.st_ctime_ns)
            size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        if path in self._seen and self._seen[path] == version:
            return
        self._seen[path] = version
        self._bytes += size
        too_much = len(self._seen) > MOST_PATHS or self._bytes > MOST_BYTES
        state = contents.SPECIAL if too_much else contents.state_of(path)
        if state == contents.SPECIAL:
            self._forbid_storing()
        else:
            self._append(json.dumps([path, state], ensure_ascii=False))

    def _forbid_storing(self) -> None:
        self._forbidden = True
        self._append(_UNCHECKABLE)

    def _append(self, line: str) -> None:
        try:
            with open(self._journal, "ab") as stream:
                stream.write(line.encode() + b"\n")
        except OSError as error:  # the user's code could catch an OSError, and go on unwatched
            raise failures.MachineError(error.strerror) from None

    def _wrap(self, module: Any, name: str, *, only_with_dir_fd: bool = False) -> None:
        stock: Callable[..., Any] = getattr(module, name)

        @functools.wraps(stock)
        def noting(path: Any, *arguments: Any, **keywords: Any) -> Any:
            if keywords.get("dir_fd") is not None or not only_with_dir_fd:
                self.note(path, dir_fd=keywords.get("dir_fd"))
            return stock(path, *arguments, **keywords)

        setattr(module, name, noting)
        # shutil looks a function up in these before it passes such an argument.
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if stock in able:
                able.add(noting)
