"""No channel hides behind another's scale, and none that is small by chance or by design raises an alarm."""

import numpy as np
import pytest

from harness.judge.arrays import BLOCK, Array
from harness.judge.compare import Answer, compare
from harness.judge.rule import Rule
from harness.results.metrics import Metric, Minimum
from harness.results.vocabulary import Status
from harness.results.wording import loss_figures

TWENTY_DECIBELS = Minimum(Metric.SNR, 20)


def rounded(values):
    """To 8 bits on one scale, as a static quantiser does."""
    step = (max(values.max(), 0) - min(values.min(), 0)) / 255 or 1
    return np.round(values / step) * step


@pytest.fixture
def judged(tmp_path):
    def judge(expected, actual, minimum=TWENTY_DECIBELS):
        for name, values in (("expected", expected), ("actual", actual)):
            values.astype(np.float32).tofile(tmp_path / name)
        right, got = (Array("float32", expected.shape, tmp_path / name) for name in ("expected", "actual"))
        return compare(Answer(outputs=[right], rule=Rule(is_quantised=True, minimums=(minimum,))), [got])[0]

    return judge


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


SCORES = {
    "even": lambda draw: sigmoid(draw * 0.1),
    "rare": lambda draw: sigmoid(draw - 9),
    "thresholded": lambda draw: sigmoid(draw) * (draw > 0),
}


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize(
    ("shape", "axis", "boxes", "named"),
    [
        ((1, 400, 5), 2, 4, "channel 4 of axis 2"),
        ((1, 84, 8400), 1, 4, "channels 4 to 83 of axis 1"),
        ((2, 6, 20, 20), 1, 4, "channels 4 to 5 of axis 1"),
        ((1, 3, 8, 8, 85), 4, 4, "channels 4 to 84 of axis 4"),
        ((41, 30), 0, 40, "channel 40 of axis 0"),
    ],
)
def test_lost_scores_are_named_in_any_layout(judged, shape, axis, boxes, named, scores):
    box, score = np.split(np.random.default_rng(0).normal(size=shape), [boxes], axis)
    box, score = sigmoid(box) * 640, SCORES[scores](score)
    expected = np.concatenate([box, score], axis)
    lost = judged(expected, rounded(expected))
    assert lost.status is Status.MISMATCH
    if scores != "thresholded" or shape[axis] < 10:
        assert named in loss_figures(lost.loss)
    assert judged(expected, np.concatenate([rounded(box), rounded(score)], axis)).status is Status.PASS


def test_scales_that_fall_without_a_gap_hide_nothing(judged):
    expected = np.random.default_rng(0).random((100, 6)) * [640, 160, 40, 10, 2.5, 0.6]
    assert judged(expected, rounded(expected)).loss.channels.runs == ((4, 5),)


def softmax(values):
    return np.exp(values) / np.exp(values).sum(1, keepdims=True)


def features(draw):
    return draw((1, 32, 8, 8)) + np.r_[[0.5] * 24, np.linspace(-2, -5, 8)][:, None, None]


RIGHT = {
    "one row of logits": lambda draw: draw((1, 10)),
    "two logits": lambda draw: draw((1, 2)),
    "two rows of many": lambda draw: draw((2, 1000)),
    "rows that are nearly alike": lambda draw: draw((1, 4)) + 0.02 * draw((32, 4)),
    "rows that repeat": lambda draw: draw((1, 4)).repeat(32, 0),
    "probabilities": lambda draw: softmax(8 * draw((1, 50)) + draw((32, 50))),
    "an embedding with dead axes": lambda draw: draw((2, 9, 64)) * np.r_[[1] * 62, 1e-7, 1e-32],
    "ReLU": lambda draw: features(draw).clip(0),
    "pooled ReLU": lambda draw: features(draw).clip(0).mean((2, 3)),
    "leaky ReLU": lambda draw: np.maximum(values := features(draw), 0.01 * values),
}


@pytest.mark.parametrize("kind", RIGHT)
def test_a_channel_that_is_merely_small_is_no_alarm(judged, kind):
    outputs = [RIGHT[kind](np.random.default_rng(seed).standard_normal) for seed in range(200)]
    assert [
        seed for seed, values in enumerate(outputs) if judged(values, rounded(values)).status is not Status.PASS
    ] == []


def test_a_row_may_be_longer_than_a_block(judged):
    expected = np.ones((2, BLOCK + 9))
    expected[:, -1] = 2
    actual = expected.copy()
    actual[0, 3] = 3
    assert judged(expected, actual, Minimum(Metric.TOP1, 1)).loss.top1 == 0.5
