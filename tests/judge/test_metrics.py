"""Each metric gives the figure that its definition does, and covers no output that it says nothing about."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.graphs.feeding import saved
from harness.judge import wording
from harness.judge.arrays import Array
from harness.judge.compare import Answer, compare
from harness.judge.finding import Kind
from harness.judge.metrics import suits
from harness.judge.rule import Rule
from harness.results.metrics import Metric, Minimum
from harness.results.vocabulary import Status

COSINE, TOP1, MATCHED = Metric.COSINE, Metric.TOP1, Metric.MATCHED


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrays")

    def store(values):
        values = np.asarray(values)
        return Array.fed(saved(values.astype(np.float32) if values.dtype.kind == "f" else values, folder))

    return store


@pytest.fixture(scope="module")
def judged(stored):
    def judge(expected, actual, metric=None, least=1, **rule):
        rule = Rule(minimums=(Minimum(metric, least),) if metric else (), **rule)
        return compare(Answer(outputs=list(map(stored, expected)), rule=rule), list(map(stored, actual)))

    return judge


def detections(seed, count=40):
    random = np.random.default_rng(seed)
    return random.uniform(0, 640, (1, count, 4)), random.uniform(0, 1, (1, count)), random.integers(0, 80, (1, count))


@pytest.mark.parametrize(
    ("expected", "actual", "cosine"),
    [
        ([[1.0, 0], [0, 1]], [[5.0, 0], [1, 1]], 0.5**0.5),
        ([[1e3, 1e3], [1e-3, 0]], [[1e3, 1e3], [-1e-3, 0]], -1),
        ([[0.0, 0], [1, 2]], [[0.0, 0], [2, 4]], 1),
        ([[1.0, 2]], [[0.0, 0]], 0),
        ([[0.0, 0]], [[1.0, 2]], 0),
        ([[-1e9, 1, 0]], [[-1e9, 0, 1]], 0),
        ([[-np.inf, 1, 0]], [[-np.inf, 0, 1]], 0),
    ],
)
def test_the_cosine_is_that_of_the_worst_row(judged, expected, actual, cosine):
    (finding,) = judged([expected], [actual], COSINE, 0.9)
    assert finding.loss.cosine == pytest.approx(cosine)
    assert (finding.status is Status.PASS) == (cosine > 0.9)


@pytest.mark.parametrize("metric", [COSINE, TOP1, Metric.SNR])
def test_no_threshold_excuses_a_nan_or_another_shape_or_dtype(judged, metric):
    right = np.array([[1.0, 2, 3], [3, 2, 1]])
    assert judged([right], [right * [1, np.nan, 1]], metric, -1)[0].kind is Kind.VALUES
    assert judged([right], [right[:1]], metric, -1)[0].kind is Kind.SHAPE
    assert judged([right], [right.astype(int)], metric, -1)[0].kind is Kind.DTYPE


def test_any_of_the_tied_winners_agrees(judged):
    (finding,) = judged([[[2.0, 2, 0], [0, 1, 2]]], [[[1.0, 2, 0], [2, 2, 2]]], TOP1)
    assert finding.loss.top1 == 0.5


@given(st.integers(0, 1000), st.integers(0, 40))
def test_matched_rows_are_those_left_unspoilt_in_any_order(judged, seed, spoilt):
    boxes, scores, labels = detections(seed)
    order = np.random.default_rng(seed).permutation(40)
    moved = [boxes[:, order] + 0.5, scores[:, order], labels[:, order] + 100 * (np.arange(40) < spoilt)]
    assert {one.loss.matched for one in judged([boxes, scores, labels], moved, MATCHED)} == {(40 - spoilt) / 40}


def test_a_label_must_follow_its_box_and_a_row_has_one_partner(judged):
    boxes, scores, labels = detections(0)
    assert judged([boxes, scores, labels], [boxes[:, ::-1], scores[:, ::-1], labels], MATCHED)[0].loss.matched < 0.1
    assert judged([boxes[:, [0, 0, 0, 1]]], [boxes[:, [0, 1, 1, 1]]], MATCHED)[0].loss.matched == 0.5
    assert judged([boxes.reshape(2, 20, 4)], [boxes.reshape(2, 20, 4)[::-1]], MATCHED)[0].loss.matched == 0


@pytest.mark.parametrize(("right", "found", "share"), [(40, 30, 0.75), (30, 40, 0.75), (40, 0, 0), (0, 0, 1)])
def test_rows_that_only_one_side_has_are_unmatched(judged, right, found, share):
    boxes = detections(1)[0]
    assert judged([boxes[:, :right]], [boxes[:, :found]], MATCHED)[0].loss.matched == share


def test_rows_that_only_change_places_are_said_to(judged):
    boxes = detections(2)[0]
    assert "rows only change places" in wording.detail(judged([boxes], [boxes[:, ::-1]])[0])
    assert "rows" not in wording.detail(judged([boxes], [boxes + 50])[0])
    assert "rows" not in wording.detail(judged([boxes], [boxes + 0.5])[0])


def test_a_general_threshold_leaves_alone_what_it_would_always_pass(stored):
    score, labels = stored(np.ones((4, 1))), stored(np.arange(4))
    assert not any(suits(metric, [output], is_named=False) for metric in (COSINE, TOP1) for output in (score, labels))
    assert suits(TOP1, [labels], is_named=True)
