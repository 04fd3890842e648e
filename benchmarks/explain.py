"""How much longer `harness explain` takes than `harness check`, on ResNet-18 with a planted fault.

python benchmarks/explain.py [exporter|runtime|optimizer ...] [FLAGS of both commands]

Both ignore stored results and run one job at a time, and `check` looks for no workarounds. A ratio
counts only if the party and the line are right, and a script was offered.
"""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.results.storage import PLAIN, load
from harness.results.vocabulary import Status

MODELS = Path(__file__).with_name("planted_resnet.py")
PARTIES = ("exporter", "runtime", "optimizer")


def timed(*arguments: str) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    clock, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, "-m", "harness", *arguments], capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return time.perf_counter() - clock, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def measure(party: str, flags: list[str], out: Path) -> None:
    shared = [f"{MODELS}:{party}", "--no-cache", "-j", "1", "--out", str(out), *flags]
    check, explain = timed("check", *shared, "--no-workarounds"), timed("explain", *shared)
    line = next(at for at, text in enumerate(MODELS.read_text().splitlines(), 1) if text.endswith(f"# {party}"))
    cells = [cell for cell in load(out / PLAIN).cells if cell.status is Status.MISMATCH]
    found = {(str(cell.blame.party), cell.blame.source, bool(cell.explanation.repro)) for cell in cells}
    if found != {(party, f"{MODELS.name}:{line}", True)}:
        sys.exit(f"the {party}'s fault at line {line} was explained as {found}")
    ratios = (f"{slow:.0f} s / {quick:.0f} s = {slow / quick:.1f}" for quick, slow in zip(check, explain, strict=True))
    print(f"| {party} | {len(cells)} | {' | '.join(ratios)} |", flush=True)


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
