"""The text to file with a script."""

import re
from collections.abc import Sequence

from msgspec import Struct

from harness.diagnose.repro.script import Script
from harness.environments.matrix import matrix
from harness.judge import wording
from harness.results.markdown import fenced
from harness.results.vocabulary import Party, Status

LONGEST_QUOTED = 20_000  # trackers refuse a text of more than about 65,000 characters


class Filing(Struct, frozen=True, kw_only=True):
    """What is said of a script."""

    stem: str  # of its file
    party: Party = Party.UNKNOWN
    about: str = ""  # the operators, for the title
    findings: tuple[str, ...] = ()


def issue_text(script: Script, filing: Filing, text: str, actual: str, versions: Sequence[str]) -> str:
    """`text` is the script as written, and `actual` what it said when it was run."""
    runtime = matrix().runtime_named(script.runtime).title if script.runtime else ""
    subject = {
        Party.EXPORTER: f"torch.onnx ({script.exporter})",
        Party.OPTIMIZER: f"{runtime}'s optimizer",
        Party.RUNTIME: runtime,
        Party.UNKNOWN: f"ONNX export, run in {runtime or 'no runtime'}",
    }[filing.party]
    quoted = fenced(text, "python") if len(text) <= LONGEST_QUOTED else "Attach the script: its data makes it long."
    sections = {
        "To reproduce": f"`uv run {filing.stem}.py` exits non-zero while the bug is there.\n\n{quoted}",
        "Expected": f"{script.expected[0].upper()}{script.expected[1:]}.",
        "Actual": fenced(actual),
        "Evidence, from the model that this was reduced from": filing.findings and fenced("\n".join(filing.findings)),
        "Versions": fenced("\n".join(versions)),
    }
    what = wording.cause(script.finding) if script.finding.status is Status.MISMATCH else actual.splitlines()[0]
    title = re.sub(r"[\\`*_\[\]<>#&]", r"\\\g<0>", f"{subject}: {f'{filing.about}: ' * bool(filing.about)}{what}"[:200])
    return f"# {title}\n" + "".join(f"\n## {heading}\n\n{body}\n" for heading, body in sections.items() if body)
