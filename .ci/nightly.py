"""What the nightly workflow does, on one machine."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.environments.matrix import matrix

WITHOUT_PYTEST = ("sweep", "sweepdtypes", "sweeptargets", "sweephalves", "architectures", "avx2", "findings")
RUNTIMES = ("runtimes", "ortreleases", "openvino", "opencv", "onednn", "targets", "training", "caffe2")
OTHERS = ("aten1130", "upcoming", *RUNTIMES, *WITHOUT_PYTEST)
PARTS, SITE = Path("reports/nightly-parts"), Path("reports/nightly")


def main(scratch: Path, names: list[str]) -> int:
    every = [*matrix().torch, *OTHERS]
    if unknown := set(names) - set(every):
        print(f"error: unknown environment {min(unknown)!r}. Choose from: {', '.join(every)}", file=sys.stderr)
        return 2
    names = names or every
    # A home of its own has no stored result, and holds none of the user's environments to remove.
    # uv's cache would keep every torch after its environment is gone.
    environ = {**os.environ, "HARNESS_HOME": str(scratch / "home"), "UV_NO_CACHE": "1"}

    def run(*command: str | Path) -> int:
        return subprocess.call([sys.executable, "-m", *map(str, command)], env=environ)

    shutil.rmtree(PARTS, ignore_errors=True)
    failed = []
    for name in names:
        # One tox environment at a time too, as each holds a copy of the controller.
        flags = ["--pristine", "--out", str(PARTS / name)]
        flags += [] if name in WITHOUT_PYTEST else ["-q"]
        flags += ["--blame"] if name == "ortreleases" else ["--explain", "--build-for-scripts", "--workarounds"]
        if run("tox", "--workdir", scratch / "tox", "-e", name, "--", *flags):
            failed.append(name)
        run("harness", "env", "remove", "all")
        shutil.rmtree(scratch / "tox", ignore_errors=True)
    releases = [argument for name in names if name in matrix().torch for argument in ("--expect", name)]
    if run("harness", "report", PARTS, "--out", SITE, *releases):
        return 2
    published = [path for name in names if (path := Path("reports/published", name)).exists()]
    if published and (
        run("harness", "report", *published, "--out", scratch / "before", "--compact")
        or run("harness", "diff", scratch / "before", SITE, "--markdown", SITE / "diff.md")
    ):
        failed.append("the diff")
    print(f"Failed: {', '.join(failed)}" if failed else "Everything is as expected.")
    return int(bool(failed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="where to make the folder that holds one environment at a time")
    parser.add_argument("names", nargs="*", metavar="tox_environment", help="by default, all")
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=given.scratch) as folder:
        sys.exit(main(Path(folder), given.names))
