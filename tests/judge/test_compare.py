import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from harness.facts import Tensor
from harness.judge.arrays import BLOCK, Array
from harness.judge.compare import compare
from harness.judge.tolerance import Given

F32 = np.float32
NAN, INF = float("nan"), float("inf")
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensors")

    def saved(outputs, dtype=None):
        found = []
        for array in map(np.asarray, outputs if isinstance(outputs, list) else [outputs]):
            digest = hashlib.sha256(array.tobytes()).hexdigest()
            (folder / digest).write_bytes(array.tobytes())
            found.append(Array.of(Tensor(dtype or array.dtype.name, array.shape, digest), folder))
        return found

    def judge(expected, actual, *, wide=None, repeat=None, dtype=None, **tolerance):
        return compare(
            saved(expected, dtype),
            saved(actual, dtype),
            given=Given(**tolerance),
            repeat=None if repeat is None else saved(repeat),
            witnesses=lambda: [] if wide is None else [saved(wide)],
        )

    return judge


def normal(*shape):
    return np.random.RandomState(0).standard_normal(shape)


@pytest.mark.parametrize(
    ("expected", "actual", "cause"),
    [
        ([F32([1]), F32([2])], [F32([1])], "wrong number of outputs"),
        (F32([[1, 1]]), F32([1, 1]), "wrong shape"),
        (F32([1, 1]), F32([1]), "wrong shape"),
        (F32(1), F32([1]), "wrong shape"),
        (np.zeros((0, 3), F32), np.zeros((3, 0), F32), "wrong shape"),
        (np.int64([1]), np.int32([1]), "wrong dtype"),
        (np.int32([0]), F32([0]), "wrong dtype"),
        (np.int64([2**60]), np.int64([2**60 + 1]), "wrong values"),
        (np.array([True]), np.array([False]), "wrong values"),
        (F32([NAN, 1]), F32([0, 1]), "wrong values"),
        (F32([0, 1]), F32([NAN, 1]), "wrong values"),
        (F32([INF]), F32([-INF]), "wrong values"),
        (F32([INF]), F32([3e38]), "wrong values"),
        (F32([1e-6, 2e-6]), F32([1.1e-6, 2e-6]), "wrong values"),
        (F32([1e-20]), F32([0]), "wrong values"),
        (F32([0, 0]), F32([0, 1e-9]), "wrong values"),
        (F32([-1e9] * 99 + [0.5] * 20), F32([-1e9] * 99 + [0.51] * 20), "wrong values"),
        (F32([1e9, 1e-2]), F32([1e9, 2e-2]), "wrong values"),
        (np.float64([0.1]), np.float64(F32([0.1])), "wrong values"),
    ],
)
def test_wrong_answers_are_mismatches(judge, expected, actual, cause):
    finding = judge(expected, actual)
    assert (finding.status, finding.stage, finding.cause) == ("mismatch", "compare", cause)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (F32([NAN, INF, -INF, 0]), F32([-NAN, INF, -INF, -0.0])),
        (F32([2e-9, 0.5, 1]), F32([0, 0.5, 1])),
        (F32([1e-8, 3e-8]), np.nextafter(F32([1e-8, 3e-8]), 1)),
        (np.float16([1, 100]), np.nextafter(np.float16([1, 100]), np.float16(200))),
        (np.complex64([1 + 2j]), F32([[1, 2]])),
        (np.zeros((0, 3), F32), np.zeros((0, 3), F32)),
    ],
)
def test_rounding_and_conventions_pass(judge, expected, actual):
    assert judge(expected, actual).status == "pass"


def test_bfloat16_is_read_as_numbers(judge):
    one, next_up, two = np.uint16([0x3F80]), np.uint16([0x3F81]), np.uint16([0x4000])
    assert judge(one, next_up, dtype="bfloat16").status == "pass"
    assert judge(one, two, dtype="bfloat16").difference.actual == "2.0"


def test_eagers_own_error_sizes_the_tolerance(judge):
    exact = normal(1000)
    eager = F32(exact + 2e-5 * np.roll(exact, 1))
    assert judge(eager, F32(exact)).status == "mismatch"
    assert judge(eager, F32(exact), wide=exact).status == "pass"
    assert judge(eager, F32(exact + 2e-3), wide=exact).status == "mismatch"


def test_the_noise_of_huge_elements_excuses_no_small_one(judge):
    exact = np.concatenate([normal(900) - 1e9, normal(100)])
    wrong = F32(exact + np.repeat([0, 1e-3], [900, 100]))
    assert judge(F32(exact), wrong, wide=exact).difference.wrong == 100


def test_an_ill_conditioned_answer_is_inconclusive_and_never_a_pass(judge):
    assert judge(F32([1, 2]), F32([1.2, 2]), wide=np.float64([1.3, 2])).status == "inconclusive"
    assert judge(F32([1, 2]), F32([NAN, 2]), wide=np.float64([1.3, 2])).status == "mismatch"


def test_integers_are_inconclusive_only_where_rounding_moves_them(judge):
    assert judge(np.int64([3, 4]), np.int64([2, 4]), wide=np.int64([2, 4])).status == "inconclusive"
    assert judge(np.int64([3, 4]), np.int64([2, 5]), wide=np.int64([2, 4])).difference.index == (1,)


def test_a_random_output_is_inconclusive_even_when_it_matches(judge):
    assert judge(F32([1]), F32([1]), repeat=F32([2])).status == "inconclusive"


def test_a_random_output_hides_neither_its_structure_nor_its_neighbour(judge):
    assert judge(F32([1]), F32([1, 1]), repeat=F32([2])).cause == "wrong shape"
    assert judge([F32([1]), F32([5])], [F32([3]), F32([6])], repeat=[F32([2]), F32([5])]).status == "mismatch"


def test_a_given_tolerance_replaces_the_rule(judge):
    close = np.nextafter(F32([1]), 2)
    assert judge(F32([1]), close, atol=0).status == "mismatch"
    assert judge(F32([1]), F32([1.05]), rtol=0.1).status == "pass"
    assert judge(np.int64([100]), np.int64([101]), rtol=0.1).status == "mismatch"
    assert judge(F32([1]), F32([NAN]), atol=1e30).status == "mismatch"


def test_the_worst_element_is_found_across_blocks(judge):
    expected = np.ones((3, BLOCK), F32)
    actual = expected.copy()
    actual[0, 5], actual[2, BLOCK - 1] = 2, 7
    difference = judge(expected, actual).difference
    assert (difference.wrong, difference.index, difference.actual) == (2, (2, BLOCK - 1), "7.0")
    assert difference.picture == ("1" + "0" * 31, "0" * 32, "0" * 31 + "1")


@seeded
@given(arrays.arrays(F32, arrays.array_shapes(min_dims=0), elements=st.floats(-(2.0**100), 2.0**100, width=32)))
def test_one_step_of_rounding_always_passes(judge, expected):
    assert judge(expected, np.nextafter(expected, F32(INF))).status == "pass"


@seeded
@given(st.integers(-25, 25), st.integers(0, 49))
def test_one_percent_on_one_element_is_caught_at_any_scale(judge, exponent, at):
    exact = (1 + np.abs(normal(50))) * 10.0**exponent
    actual = F32(exact)
    actual[at] *= 1.01
    assert judge(F32(exact), actual, wide=exact).difference.index == (at,)
