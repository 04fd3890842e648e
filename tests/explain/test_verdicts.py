"""The rules of blame and the search for places, without any library."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.diagnose import blame
from harness.diagnose.blame import Attribution, decide, revise
from harness.diagnose.reduction import Reduction
from harness.judge.finding import PASS, Finding, Kind
from harness.results.vocabulary import Mode, Party, Stage

WRONG = Finding(Kind.VALUES, Stage.COMPARE)
RAISES = Finding(Kind.CANNOT_RUN, Stage.RUN, "cannot reshape")
LIMITED = Finding(Kind.CANNOT_RUN, Stage.RUN, "this mode only supports 4-D inputs")
LACKS = Finding(Kind.LACKS_FEATURE, Stage.LOAD)
INVALID = Finding(Kind.INVALID_GRAPH, Stage.LOAD)
DIES = Finding(Kind.CRASH, Stage.RUN)
OURS = Finding(Kind.OUR_FAILURE, Stage.ENVIRONMENT)
SLOW = Finding(Kind.TIMEOUT, Stage.EXPORT)
CONSTANT, RANDOM = Finding(Kind.NOT_RANDOM, Stage.COMPARE), Finding(Kind.RANDOM, Stage.COMPARE)


@pytest.mark.parametrize(
    ("runtime", "finding", "heard", "rest", "party"),
    [
        ("ort", WRONG, (PASS, PASS, PASS), {}, "optimizer"),
        ("ort", WRONG, (PASS, PASS, PASS), {"checker": "wrong shapes"}, "unknown"),
        ("ort", LACKS, (PASS, PASS, PASS), {}, "optimizer"),
        ("ort:openvino", WRONG, (PASS, PASS, PASS), {}, "unknown"),
        ("ort", WRONG, (WRONG, WRONG, LACKS), {"alike": {"ort-noopt", "tvm"}}, "exporter"),
        ("ort", WRONG, (WRONG, WRONG, PASS), {"alike": {"ort-noopt", "tvm"}}, "unknown"),
        ("ort", WRONG, (WRONG, WRONG, WRONG), {}, "unknown"),
        ("ort", WRONG, (WRONG, PASS, PASS), {}, "runtime"),
        ("ort", WRONG, (WRONG, PASS, LACKS), {}, "unknown"),
        ("ort", WRONG, (WRONG, OURS, OURS), {}, "unknown"),
        ("tvm", WRONG, (PASS, WRONG, RAISES), {}, "runtime"),
        ("tvm", WRONG, (PASS, WRONG, WRONG), {"alike": {"tvm", "reference"}}, "unknown"),
        ("tvm", WRONG, (PASS, WRONG, PASS), {"checker": None}, "unknown"),
        ("reference", WRONG, (PASS, PASS, WRONG), {}, "runtime"),
        ("ort", RAISES, (RAISES, PASS, PASS), {}, "unknown"),
        ("ort", LIMITED, (LIMITED, LACKS, PASS), {}, "runtime"),
        ("ort", LIMITED, (LIMITED, LACKS, RAISES), {}, "unknown"),
        ("ort", RAISES, (RAISES, LACKS, RAISES), {}, "exporter"),
        ("ort", DIES, (DIES, DIES, PASS), {}, "runtime"),
        ("ort", DIES, (DIES, DIES, DIES), {}, "unknown"),
        ("tvm", RAISES, (PASS, RAISES, PASS), {}, "runtime"),
        ("tvm", WRONG, (INVALID, WRONG, PASS), {"checker": "wrong type"}, "exporter"),
        ("tvm", LACKS, (PASS, LACKS, PASS), {}, "runtime"),
        ("ort", LACKS, (LACKS,) * 3, {"left": ("aten::x",), "mode": Mode.LEAKED}, "exporter"),
        ("ort", LACKS, (LACKS,) * 3, {"left": ("aten::x",), "mode": Mode.HONOURED}, "unknown"),
        ("ort", SLOW, (), {}, "unknown"),
        ("ort", Finding(Kind.CRASH, Stage.EAGER), (), {}, "unknown"),
        ("ort", Finding(Kind.KEEPS_STATE, Stage.COMPARE), (), {}, "model"),
        ("ort", CONSTANT, (RANDOM, CONSTANT, RANDOM), {}, "optimizer"),
        ("tvm", CONSTANT, (RANDOM, CONSTANT, RANDOM), {}, "runtime"),
        ("ort", CONSTANT, (CONSTANT,) * 3, {}, "exporter"),
        ("ort", CONSTANT, (CONSTANT, LACKS, RANDOM), {}, "unknown"),
    ],
)
def test_rules(runtime, finding, heard, rest, party):
    witness = "ort-noopt" if runtime.startswith("ort") else runtime
    said = dict(zip(blame.WITNESSES, heard, strict=False))
    case = blame.CrossCheck(
        runtime=runtime, finding=finding, own_witness=witness, findings=said, **{"checker": "", **rest}
    )
    assert decide(case).party == party


@pytest.mark.parametrize(
    ("whole", "parts", "party"),
    [
        ("unknown", ["exporter"], "exporter"),
        ("unknown", ["exporter", "runtime"], "unknown"),
        ("unknown", ["exporter", "unknown"], "unknown"),
        ("exporter", ["unknown"], "unknown"),
        ("exporter", ["runtime"], "unknown"),
        ("exporter", ["unknown", "exporter"], "exporter"),
        ("exporter", [], "exporter"),
    ],
)
def test_failing_parts_settle_or_unsettle_a_verdict(whole, parts, party):
    assert revise(Attribution(Party(whole), ""), [Attribution(Party(each), "") for each in parts]).party == party


def searched(length, faults, *, apart):
    """Each fault is a set of steps that fails only together. With `apart`, a probe tells which piece failed."""
    probes = []

    def probe(pieces):
        probes.append(pieces)
        found = [WRONG if any(set(fault) <= set(piece) for fault in faults) else PASS for piece in pieces]
        return found if apart else WRONG if WRONG in found else PASS

    reduction = Reduction(probe, WRONG)
    reduction.try_alone(range(length))
    reduction.try_together(range(length))
    return reduction, len(probes)


@given(st.lists(st.sets(st.integers(0, 7), max_size=3), min_size=1, max_size=4), st.booleans())
def test_exactly_the_planted_places_are_found(stretches, apart):
    faults = [tuple(sorted(8 * at + step for step in steps)) for at, steps in enumerate(stretches) if steps]
    assert sorted(searched(8 * len(stretches), faults, apart=apart)[0].found) == faults


def test_probes_grow_with_the_logarithm_of_the_model():
    reduction, probes = searched(4096, [(2000, 2001, 2003)], apart=True)
    assert list(reduction.found) == [(2000, 2001, 2003)]
    assert probes <= 2 * math.log2(4096)


def test_a_search_that_would_not_end_says_so():
    reduction, _ = searched(500, [(step,) for step in range(500)], apart=False)
    assert reduction.cut_short
    assert 0 < len(reduction.found) < 500
