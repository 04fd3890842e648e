"""Testing a deadline without knowing how fast the machine is."""

import json

import pytest


def timed_out(project, *arguments, expected):
    """Run a command whose model hangs, doubling --timeout until only the hang meets it. Return the run and its timeout.

    `expected` gives the status and stage of each case. On a busy machine, a short deadline also ends sound jobs.
    """
    for seconds in (2**power for power in range(8)):
        done = project.harness(*arguments, "--timeout", seconds)
        saved = done.folder / "results.json"
        cells = json.loads(saved.read_text())["cells"] if saved.exists() else []
        if {(cell["case"], (cell["status"], cell["stage"])) for cell in cells} == set(expected.items()):
            return done, seconds
    pytest.fail(f"no deadline gave {expected}\n{done.out}\n{done.err}")
