"""Keep printed text from acting as a command to GitHub's runner, which reads both standard streams for them.

It takes a line that begins with `::` after any blanks, and `##[` anywhere. A space within the mark defuses it.
`::stop-commands::` would not do, as nothing orders it against the other stream.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, TextIO, cast

SUMMARY = "GITHUB_STEP_SUMMARY"
_MARK = re.compile(r"(?:^|[\r\n])[^\S\r\n]*:(?=:)|##(?=\[)")


def is_watched() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true" or bool(os.environ.get(SUMMARY))


def defused(text: str) -> str:
    return _MARK.sub(r"\g<0> ", text) if is_watched() else text


class _Defusing:
    def __init__(self, stream: TextIO) -> None:
        self.stream, self._line = stream, ""  # what has been written of the current line, as a mark may be split

    def write(self, text: str) -> int:
        whole = defused(self._line + text)
        self.stream.write(whole[len(self._line) :])
        self._line = whole.rpartition("\n")[2]
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextlib.contextmanager
def defusing() -> Iterator[None]:
    """Defuse all that is printed within the block, but for `command`."""
    with contextlib.ExitStack() as stack:
        if is_watched() and sys.stdout and sys.stderr:
            stack.enter_context(contextlib.redirect_stdout(cast(TextIO, _Defusing(sys.stdout))))
            stack.enter_context(contextlib.redirect_stderr(cast(TextIO, _Defusing(sys.stderr))))
        yield


def command(line: str) -> None:
    """Print a workflow command of our own."""
    stream: Any = sys.stdout
    print(line, file=stream.stream if isinstance(stream, _Defusing) else stream, flush=True)
