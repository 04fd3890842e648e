"""Outputs and inputs that are objects of a library: distributions, and the caches of hybrid models."""

from pathlib import Path

import pytest

MODELS = Path(__file__).parent.parent / "models"
QUICK = ("--runtime", "ort", "--probes", "2", "--no-workarounds")


def test_a_distributions_parameters_are_its_outputs(project):
    done = project.harness("check", MODELS / "policies.py", "--torch", "latest", *QUICK, "--verbose")
    assert done.values("status", case="several") | done.values("status", case="multivariate") == {"pass"}
    assert done.values("status", case="wrong_scale") == {"mismatch"}
    for name in ("categorical.logits", "one_hot.probs", "squashed.transforms.1.loc", "own.gate"):
        assert f'"{name}"' in done.out
    assert "categorical.probs" not in done.out  # which the model asked for, and torch then kept


def test_distributions_export_on_an_old_torch(project):
    done = project.harness("check", f"{MODELS / 'policies.py'}:several", "--torch", "1.12", *QUICK)
    assert done.cell(exporter="torchscript")["status"] == "pass"


@pytest.mark.pretrained
@pytest.mark.parametrize("requirement", ["transformers<5", "transformers>=5"])
def test_the_state_of_a_hybrid_is_carried_or_refused_by_name(project, requirement):
    flags = ("--torch", "latest", "--with", requirement, "--exporter", "torchscript", *QUICK)
    done = project.harness("check", MODELS / "hybrids.py", *flags)
    if requirement == "transformers>=5":  # before that, Mamba branches on the value of cache_position
        assert done.cell(case="mamba")["status"] == "pass"
        assert done.cell(case="mamba")["probes"]["steps"]
    assert done.cell(case="forgetful")["status"] == "mismatch"
    for case, name in (("counted_in_python", "calls"), ("private_tensor", "_packed"), ("unknown_container", "history")):
        assert done.cell(case=case)["status"] == "harness_error"
        assert name in done.cell(case=case)["detail"]
