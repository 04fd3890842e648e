"""An outcome as JUnit XML, in the form that pytest writes and CI systems read."""

import collections
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from harness.ci.outcome import Entry, Outcome, State
from harness.errors import UsageError
from harness.files import is_ours, write_atomically
from harness.results.wording import coverage_lines

_ELEMENTS = {State.FAILED: "failure", State.ERROR: "error", State.SKIPPED: "skipped"}
_REPLACEABLE = re.compile(r"\A\s*(<\?xml[^>]*>\s*)?(<testsuite|\Z)")
# XML 1.0 cannot hold these, even as references.
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, command: str, outcome: Outcome) -> None:
    """Replace only an earlier JUnit report or an empty file."""
    if path.exists() and not is_ours(path, _REPLACEABLE):
        raise UsageError(f"--junit {path} is not a JUnit report, so it is not replaced: name another file")
    try:
        write_atomically(path.resolve(), junit(command, outcome))
    except OSError as error:
        raise UsageError(f"cannot write --junit {path}: {error.strerror}") from error


def junit(command: str, outcome: Outcome) -> bytes:
    states = collections.Counter(entry.state for entry in outcome.entries)
    counts = {
        "tests": str(len(outcome.entries)),
        "failures": str(states[State.FAILED]),
        "errors": str(states[State.ERROR]),
    }
    root = ElementTree.Element("testsuites", {"name": "torch-onnx-harness", **counts})
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": command, **counts, "skipped": str(states[State.SKIPPED])}
    )
    for entry in outcome.entries:
        group = entry.cell.file if entry.cell else command
        case = ElementTree.SubElement(suite, "testcase", classname=_legal(group), name=_legal(entry.name))
        if entry.state in _ELEMENTS:
            message = _legal(entry.message)
            kind = str(entry.cell.status) if entry.cell else _ELEMENTS[entry.state]
            ElementTree.SubElement(case, _ELEMENTS[entry.state], message=message, type=kind).text = message
        if notes := list(_notes(entry)):
            ElementTree.SubElement(case, "system-out").text = _legal("\n".join(notes))
    ElementTree.SubElement(suite, "system-out").text = _legal("\n".join([outcome.headline, *outcome.results.stale]))
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def _notes(entry: Entry) -> Iterator[str]:
    if entry.state is State.PASSED and entry.message:
        yield entry.message
    if (cell := entry.cell) is None:
        return
    if entry.state is State.PASSED and cell.probes:
        yield from coverage_lines(cell)
    for one in cell.assumptions:
        accepted = f". Accepted: {one.accepted}" if one.accepted else ""
        yield f"The pass assumes `{one.code}` ({one.source}): {one.text}{accepted}"
    for workaround in cell.workarounds:
        yield f"A workaround that passed: {workaround.summary}"


def _legal(text: str) -> str:
    return _ILLEGAL.sub(lambda found: ascii(found[0])[1:-1], text)
