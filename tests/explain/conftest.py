from pathlib import Path

import pytest

MODELS = Path(__file__).parent.parent / "models"


@pytest.fixture(scope="session")
def explained(new_project):
    """Runs `harness explain` on functions of a file in tests/models, once for all the tests that ask alike."""
    project, runs = new_project(), {}

    def explain(file, names, torch, *flags):
        key = (file, names, torch, flags)
        if key not in runs:
            targets = [f"{MODELS / file}:{name}" for name in names] or [MODELS / file]
            runs[key] = project.harness("explain", *targets, "--torch", torch, *flags, "--out", f"out {len(runs)}")
            assert runs[key].code == 0, runs[key].err
        return runs[key]

    return explain


@pytest.fixture(scope="session")
def marked():
    """The source, as `explain` gives it, of the one line of a model file that holds some text."""

    def find(file, text):
        (number,) = [at for at, line in enumerate((MODELS / file).read_text().splitlines(), 1) if text in line]
        return f"{file}:{number}"

    return find
