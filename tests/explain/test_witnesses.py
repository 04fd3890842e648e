from harness.diagnose.cross_check import _alike
from harness.judge.finding import PASS, Finding, Kind
from harness.verify.verification import InputResult, Verification


def test_witnesses_that_are_only_wrong_on_a_probe_do_not_count_as_alike():
    on_a_probe = Verification(Finding(Kind.VALUES, example=2, on_probe=True), [InputResult(PASS)] * 2)
    assert _alike({"ort-noopt": on_a_probe, "reference": on_a_probe}) == frozenset()
