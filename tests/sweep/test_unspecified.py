"""What an operator leaves open is excused, and a wrong answer that looks like it is not."""

import dataclasses
import itertools

import numpy as np
import pytest
from msgspec.structs import replace

from harness.facts.sweep import ListedSample, OperatorEntry
from harness.judge.arrays import Array
from harness.sweep.cases import Wanted, spread
from harness.sweep.unspecified import SampleRun, never_passes, open_outputs

TIED = [[5.0, 1.0, 5.0], [2.0, 3.0, 4.0]]


@pytest.fixture
def answer(tmp_path):
    numbers = itertools.count()

    def saved(values):
        values, path = np.asarray(values), tmp_path / str(next(numbers))
        values.tofile(path)
        return Array(values.dtype.name, values.shape, path)

    def make(operator, source, expected, actual, *, drew=False, others=(), **kwargs):
        return SampleRun(
            operator=operator,
            sample=ListedSample(("x",), kwargs, ""),
            drew=drew,
            inputs=[saved(each) for each in (source, *others)],
            expected=list(map(saved, expected)),
            actual=list(map(saved, actual)),
        )

    return make


def test_eigenvectors_are_open_and_their_values_are_not(answer):
    assert list(open_outputs(answer("linalg.eigh", [[2.0]], [[2.0], [[1.0]]], [[3.0], [[-1.0]]]))) == [1]


def test_saved_statistics_are_open_only_outside_training(answer):
    actual = [[1.0], [2.0], [3.0]]
    assert list(open_outputs(answer("native_batch_norm", [1.0], [[1.0], [], []], actual))) == [1, 2]
    assert not open_outputs(answer("native_batch_norm", [1.0], [[1.0], [0.0], [0.0]], actual))


@pytest.mark.parametrize(("actual", "excused"), [([5.0, -3e38], [0]), ([4.0, -3e38], [])])
def test_a_masked_reduction_is_open_only_where_nothing_is_left(answer, actual, excused):
    mask = [[True], [False]]
    given = answer("masked.amax", TIED, [[5.0, -np.inf]], [actual], others=[mask], mask="bool[2, 1]", dim="-1")
    assert list(open_outputs(given)) == excused


def test_a_mask_covers_both_parts_of_a_complex_number(answer):
    given = answer("masked.sum", np.ones((3, 2)), [[0.0, 0.0]], [[1.0, 1.0]], others=[[False] * 3], mask="bool[3]")
    assert list(open_outputs(replace(given, sample=dataclasses.replace(given.sample, args=("complex64[3]",))))) == [0]


def test_a_random_operator_never_passes_but_can_be_wrong_where_it_draws_nothing(answer):
    still, drawing = (answer("nn.functional.dropout", [1.0], [[1.0]], [[0.0]], drew=drew) for drew in (False, True))
    assert never_passes(still) == never_passes(drawing) == "the operator is random"
    assert (list(open_outputs(still)), list(open_outputs(drawing))) == ([], [0])
    assert never_passes(answer("resize_", [1.0], [[1.0, 0.0]], [[1.0, 0.0]]))
    assert not never_passes(answer("resize_", [1.0, 2.0], [[1.0]], [[1.0]]))


def test_samples_are_spread_and_all_are_reached():
    assert list(spread(100))[:3] == [50, 25, 75]
    assert all(sorted(spread(count)) == list(range(count)) for count in range(70))


def test_a_repeated_sample_is_run_once():
    entry = OperatorEntry("add", ("float32",), tuple(ListedSample(("x",), {}, content) for content in "abba"))
    cases = Wanted.read([], ["float32"], "all").cases(entry, "float32")
    assert len(cases) == len({case.sample.digest for case in cases}) == 2
