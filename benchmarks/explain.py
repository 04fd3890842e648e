"""How much longer `harness explain` takes than `harness check`, on ResNet-18 with a planted fault.

python benchmarks/explain.py [exporter|runtime|optimizer ...] [FLAGS of both commands]

Both ignore stored results and run one job at a time, and `check` looks for no workarounds. A ratio
counts only if the party and the line are right, and a script was offered.
"""

import itertools
import sys
import tempfile
from pathlib import Path

from timing import ratios, timed

from harness.results.storage import PLAIN, load
from harness.results.vocabulary import Status

MODELS = Path(__file__).with_name("resnets.py")
HARNESS = (sys.executable, "-m", "harness")
PARTIES = ("exporter", "runtime", "optimizer")


def measure(party: str, flags: list[str], out: Path) -> None:
    shared = [f"{MODELS}:{party}", "--no-cache", "-j", "1", "--out", str(out), *flags]
    check, explain = (
        timed(*HARNESS, "check", *shared, "--no-workarounds"),
        timed(*HARNESS, "explain", *shared, "--build-for-scripts"),
    )
    line = next(at for at, text in enumerate(MODELS.read_text().splitlines(), 1) if text.endswith(f"# {party}"))
    cells = [cell for cell in load(out / PLAIN).cells if cell.status is Status.MISMATCH]
    found = {(str(cell.blame.party), cell.blame.source, bool(cell.explanation.repro)) for cell in cells}
    if found != {(party, f"{MODELS.name}:{line}", True)}:
        sys.exit(f"the {party}'s fault at line {line} was explained as {found}")
    print(f"| {party} | {len(cells)} | {ratios(explain, check)} |", flush=True)


def main() -> None:
    arguments = sys.argv[1:]
    if {"-h", "--help"} & set(arguments):
        sys.exit(__doc__)
    parties = list(itertools.takewhile(PARTIES.__contains__, arguments))
    print("| fault | cells | explain / check, clock | CPU |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for party in parties or PARTIES:
            measure(party, arguments[len(parties) :], Path(folder))


if __name__ == "__main__":
    main()
