import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from msgspec.structs import replace

from harness.facts import SavedTensor
from harness.judge import wording
from harness.judge.arrays import BLOCK, Array
from harness.judge.compare import Answer, Movement, OpenChoices, compare
from harness.judge.finding import Kind, worst
from harness.judge.tolerance import UserTolerance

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
            found.append(Array.of(SavedTensor(dtype or array.dtype.name, array.shape, digest), folder))
        return found

    def movement(expected, others):
        outputs = [np.asarray(each) for each in (expected if isinstance(expected, list) else [expected])]
        return Movement(saved([F32(np.abs(output - other)) for output, other in zip(outputs, others, strict=True)]))

    def judge(expected, actual, *, noisy=None, repeat=None, dtype=None, step=0, ties=None, **tolerance):
        """`noisy` is another eager run, and `ties` are the answers with ties lowest first and in another order."""
        answer = Answer(
            outputs=saved(expected, dtype),
            repeat=None if repeat is None else saved(repeat),
            movements=lambda _: [] if noisy is None else [replace(movement(expected, [noisy]), step=step)],
            choices=lambda: ties and OpenChoices(Answer(outputs=saved(ties[0])), movement(expected, ties[1:])),
        )
        return worst(compare(answer, saved(actual, dtype), UserTolerance(**tolerance)))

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
        (F32([2e-9, 0.5, 1]), F32([0, 0.5, 1]), "wrong values"),
        (F32([0] + [-1e9] * 99), F32([1e-6] + [-1e9] * 99), "wrong values"),
        (F32([1e9, 1e-2]), F32([1e9, 2e-2]), "wrong values"),
        (np.float64([0.1]), np.float64(F32([0.1])), "wrong values"),
    ],
)
def test_wrong_answers_are_mismatches(judge, expected, actual, cause):
    finding = judge(expected, actual)
    assert (finding.status, finding.stage, wording.cause(finding)) == ("mismatch", "compare", cause)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (F32([NAN, INF, -INF, 0]), F32([-NAN, INF, -INF, -0.0])),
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
    eager = F32(exact + 2e-5)
    assert judge(eager, F32(exact)).status == "mismatch"
    assert judge(eager, F32(exact), noisy=exact).status == "pass"
    assert judge(eager, F32(exact + 2e-3), noisy=exact).status == "mismatch"


def test_the_noise_of_huge_elements_excuses_no_small_one(judge):
    exact = np.concatenate([normal(900) - 1e9, normal(100)])
    wrong = F32(exact + np.repeat([0, 1e-3], [900, 100]))
    assert judge(F32(exact), wrong, noisy=exact).difference.wrong == 100


def test_an_ill_conditioned_answer_is_inconclusive_and_never_a_pass(judge):
    assert judge(F32([1, 2]), F32([1.2, 2]), noisy=np.float64([1.3, 2])).status == "inconclusive"
    assert judge(F32([1, 2]), F32([NAN, 2]), noisy=np.float64([1.3, 2])).status == "mismatch"


def test_integers_are_inconclusive_only_where_rounding_moves_them(judge):
    assert judge(np.int64([3, 4]), np.int64([2, 4]), noisy=np.int64([2, 4])).status == "inconclusive"
    assert judge(np.int64([3, 4]), np.int64([2, 5]), noisy=np.int64([2, 4])).difference.index == (1,)


def test_a_spread_excuses_its_own_element_alone(judge):
    eager, noisy = F32([1, 1e-4, 1e-4]), np.float64([1 + 1e-5, 1e-4, 1.01e-4])
    assert judge(eager, F32([1, 1e-4, 1.01e-4]), noisy=noisy).status == "pass"
    assert judge(eager, F32([1, 1.01e-4, 1e-4]), noisy=noisy).status == "mismatch"


@pytest.mark.parametrize(
    ("actual", "kind"),
    [([0, 1, 2], Kind.OTHER_TIE_ORDER), ([0, 3, 1], Kind.LEFT_OPEN), ([4, 1, 2], Kind.VALUES)],
)
def test_only_a_known_right_order_of_ties_passes_and_only_ties_are_open(judge, actual, kind):
    ties = [np.int64([0, 1, 2]), np.int64([0, 3, 2])]
    assert judge(np.int64([0, 2, 1]), np.int64(actual), ties=ties).kind is kind


@pytest.mark.parametrize(
    ("moved", "steps", "kind"), [(2, 1, Kind.ONE_STEP), (50, 1, Kind.ILL_CONDITIONED), (2, 2, Kind.VALUES)]
)
def test_a_few_quantised_values_may_be_one_step_off(judge, moved, steps, kind):
    eager = F32(np.arange(100) / 4)
    actual = eager + F32(np.arange(100) < moved) * steps / 4
    assert judge(eager, actual, noisy=eager + 0.13, step=0.25).kind is kind


def test_a_random_output_is_inconclusive_even_when_it_matches(judge):
    assert judge(F32([1]), F32([1]), repeat=F32([2])).status == "inconclusive"


def test_a_random_output_hides_neither_its_structure_nor_its_neighbour(judge):
    assert judge(F32([1]), F32([1, 1]), repeat=F32([2])).kind is Kind.SHAPE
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
@given(
    st.lists(st.tuples(st.floats(-25, 25), st.floats(-9, 0)), min_size=1, max_size=200), st.floats(-25, 25), st.data()
)
def test_one_element_off_by_one_percent_never_passes_whatever_its_neighbours(judge, neighbours, exponent, data):
    """The neighbours have any size and any noise. The element's own spread is under the documented 1/256 of it."""
    at, own_noise = data.draw(st.integers(0, len(neighbours))), data.draw(st.floats(-9, -2.41))
    sizes, noises = 10.0 ** np.array([*neighbours[:at], (exponent, own_noise), *neighbours[at:]]).T
    eager = F32(sizes)
    actual = eager.copy()
    actual[at] *= data.draw(st.sampled_from([0.99, 1.01]))
    finding = judge(eager, actual, noisy=eager * (1 + noises))
    assert (finding.status, finding.difference.index) == ("mismatch", (at,))
