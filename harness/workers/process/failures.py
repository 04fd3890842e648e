"""Exceptions as facts that can cross to the controller."""

from __future__ import annotations

import os
import re
import traceback

from harness.facts import Failure, Link
from harness.workers.process import machine

OUT_OF_MEMORY = re.compile(
    r"can't allocate memory|Cannot allocate memory|not enough memory|bfc_arena|std::bad_alloc|Unable to allocate"
)
EXPORT_CALL = "<export call>"  # the file name of the source that we generate
_WORKERS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_SHARED = [os.path.join(os.path.dirname(_WORKERS), name) for name in ("marks.py", "contents.py", "wire.py")]
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FOLDERS = re.compile(r"""(?:(?<=[\s"'(=\[])|^)(?:[A-Za-z]:)?(?:[/\\][^\s"'/\\:()]+){2,}[/\\](?=[^\s/\\]+\.\w)""")
_KEPT = 3000  # characters at each end of a long message
_SLIPS = (AttributeError, IndexError, KeyError, NameError, TypeError)

user_folders: list[str] = []


def is_users(path: str) -> bool:
    """Whether a file is the user's, rather than Python's, an installed package's or ours."""
    if not os.path.isabs(path) or is_ours(path):
        return False
    return os.path.dirname(path) in user_folders or not (is_installed(path) or path.startswith(_STANDARD_LIBRARY))


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(path))


def is_ours(path: str) -> bool:
    return path.startswith(_WORKERS) or path in _SHARED


def clean(text: str) -> str:
    """Without colours or this machine's folders, so that results can be shared and compared."""
    text = _ANSI.sub("", text if len(text) < 2 * _KEPT else f"{text[:_KEPT]}\n...\n{text[-_KEPT:]}")
    for folder in user_folders:
        text = text.replace(os.path.join(folder, ""), "")
    return _FOLDERS.sub("", text).encode("utf-8", "replace").decode()


def chain(error: BaseException) -> list[BaseException]:
    """The exception, then what caused it, down to the root."""
    links = [error]
    while len(links) < 20:
        cause = links[-1].__cause__ or (None if links[-1].__suppress_context__ else links[-1].__context__)
        if cause is None or cause in links:
            break
        links.append(cause)
    return links


def out_of_memory(error: BaseException) -> bool:
    return any(isinstance(link, MemoryError) or OUT_OF_MEMORY.search(str(link)) for link in chain(error))


def of_machine(error: BaseException) -> str | None:
    """What failed, if it was the machine."""
    if isinstance(error, MachineError):
        return str(error)
    return next(filter(None, map(machine.failure_of, chain(error))), None) or machine.lack_of_descriptors()


def observed(error: Exception) -> Failure:
    """A failure of the user's code or of a library. One of this machine is raised again."""
    links, cause = chain(error), of_machine(error)
    if cause:
        raise MachineError(cause) from None
    if out_of_memory(error):
        raise error
    found = tuple(Link(type(link).__name__, clean(str(link)), link.__cause__ is not None) for link in links)
    frame = _user_frame(error)
    return Failure(found, user_line(error), (frame and frame.line) or "")


def observed_in_library(error: Exception) -> Failure:
    """As `observed`, but a slip in our own code or a missing package is never the library's failure."""
    root = error
    while isinstance(root.__cause__, Exception):
        root = root.__cause__
    frames = traceback.extract_tb(root.__traceback__)
    ours = bool(frames) and (frames[-1].filename == EXPORT_CALL or frames[-1].filename.startswith(_WORKERS))
    if isinstance(root, ModuleNotFoundError) or (ours and isinstance(root, _SLIPS)):
        raise root
    return observed(error)


def text_of(failure: Failure) -> str:
    return "\n".join(f"{link.type}: {link.message}" for link in failure.chain)


def user_line(error: BaseException) -> str | None:
    """The innermost line of the user's code on the way to the failure, as "file.py:LINE"."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{os.path.basename(error.filename)}:{error.lineno}"
    frame = _user_frame(error)
    return f"{os.path.basename(frame.filename)}:{frame.lineno}" if frame else None


def _user_frame(error: BaseException) -> traceback.FrameSummary | None:
    stacks = (reversed(traceback.extract_tb(link.__traceback__)) for link in chain(error))
    return next((frame for stack in stacks for frame in stack if is_users(frame.filename)), None)


def at_line(error: BaseException) -> str:
    line = user_line(error)
    return f" at {line}" if line else ""


def summary(error: BaseException) -> str:
    """One line about a failure of our own."""
    while error.__cause__ is not None:
        error = error.__cause__
    text = " ".join(clean(str(error)).split())[:500]
    if isinstance(error, RefusedError):
        return text
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
    if not text:  # as when an extension module fails to start
        text = f"no message, raised by `{frames[-1].line}`" if frames and frames[-1].line else "no message"
    return f"{type(error).__name__}: {text}{where}"


class RefusedError(BaseException):
    """The harness cannot do what was asked, and the message says why. No `except Exception` hides it."""


class MachineError(BaseException):
    """The machine failed, and the message says how. No `except Exception` hides it."""


class CannotCarryError(RefusedError):
    """A value that cannot be taken from one process to another."""

    def __init__(self, message: str, not_in_onnx: str = "") -> None:
        """`not_in_onnx` describes a value that no runtime takes either, as "an input is a sparse_coo tensor"."""
        super().__init__(message)
        self.not_in_onnx = not_in_onnx
