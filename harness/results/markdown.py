"""Put users' text into Markdown so that it stays text."""

import re

LONGEST_TEXT = 900


def plain(text: str) -> str:
    """Return the text as one line of bounded length, without control characters."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= LONGEST_TEXT else line[: LONGEST_TEXT - 3] + "..."


def code_span(text: str) -> str:
    """Return a code span, the one place where Markdown makes no link, mention, emoji or HTML of anything."""
    line = plain(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~$@#!|]", r"\\\g<0>", plain(text))


def fenced(text: str, language: str = "text") -> str:
    """No run of backticks in the text can end the block."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
