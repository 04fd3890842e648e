"""What two runs print is the same apart from rounding, and from what no two runs share."""

import pytest

from harness.programs.printed import Rounding, compare_text

ROUNDING = Rounding(1e-4, 1e-7)


@pytest.mark.parametrize(
    ("expected", "actual", "is_same"),
    [
        ("cat 0.8312", "cat 0.8313", True),
        ("cat 0.8312", "cat 0.8316", False),
        ("cat 0.8312", "dog 0.8312", False),
        ("0.5", "0.50000006", True),
        ("0.5", "0.59", False),
        ("1.2e-09", "-3.1e-09", True),
        ("class 281.", "class 282.", False),
        ("100000", "100001", False),
        ("tensor([ 1.0,  2.0], grad_fn=<AddBackward0>)", "tensor([1.0, 2.0])", True),
        ("a b", "a b c", False),
        ("nan", "0.0", False),
    ],
)
def test_only_rounding_is_excused(expected, actual, is_same):
    assert (compare_text(expected, actual, ROUNDING).difference is None) == is_same


def test_a_timing_hides_no_result_on_its_line():
    first, again = "cat in 0.1 s\n", "cat in 1.5 s\n"
    assert compare_text(first, "cat in 7.0 s\n", ROUNDING, again).difference is None
    assert compare_text(first, "dog in 7.0 s\n", ROUNDING, again).difference.actual == "dog in 7.0 s"
