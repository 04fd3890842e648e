"""Caches and other objects as inputs and outputs, and a graph that is run on its own outputs."""

from pathlib import Path

import pytest

DECODERS = Path(__file__).parent.parent / "models" / "decoders.py"


@pytest.fixture(scope="module")
def done(new_project):
    return new_project().harness(
        "check", DECODERS, "--torch", "latest", "--runtime", "ort", "--no-workarounds", "--probes", 12
    )


def test_a_decoder_passes_eight_steps_under_the_names_that_runtimes_expect(done):
    for cell in done.cells(case="decoder"):
        assert (cell["status"], cell["probes"]["steps"]) == ("pass", 8), cell["detail"]
        assert cell["probes"]["sizes"]["past_key_values.0.key"][1][0] == 0
        assert 'output_names=["logits", "present.0.key", "present.0.value"]' in cell["call"]


@pytest.mark.parametrize(("case", "step"), [("special_first_step", 1), ("wrong_on_its_own_state", 4)])
def test_a_graph_that_is_wrong_at_one_step_is_caught_there(done, case, step):
    assert all(f"wrong at step {step}," in detail for detail in done.values("detail", case=case))


def test_a_registered_pytree_is_carried_both_ways(done):
    assert done.values("status", case="registered") == {"pass"}
