"""Two sweeps are compared sample by sample."""

import pytest

from harness.errors import UsageError
from harness.results.diff import ChangeKind, diff, diff_releases
from harness.results.diff_text import summary
from harness.results.gaps import with_gaps
from harness.results.merge import merge
from tests.results.invented import cell, results, swept

OLD = results(swept("add", 1, "a", "2.15.0"), swept("add", 2, "b", "2.15.0"))


def verdicts(*cells):
    return [change.verdict for change in diff(OLD, results(*cells)).changes]


def test_a_sample_is_followed_to_its_new_number():
    assert verdicts(swept("add", 2, "a", status="mismatch"), swept("add", 3, "b")) == [ChangeKind.BROKEN]


def test_another_sample_under_the_same_number_is_no_regression():
    compared = diff(OLD, results(swept("add", 1, "c", status="mismatch"), swept("add", 2, "b")))
    assert ([change.verdict for change in compared.changes], compared.is_worse) == ([ChangeKind.ADDED], False)
    assert summary(compared).endswith("1 unchanged, 1 not compared as their samples changed")


@pytest.mark.parametrize(
    "other",
    [swept("sub", 1, "c"), swept("add", 1, "a", status="harness_error"), swept("add", 1, "c", status="not_applicable")],
)
def test_a_sample_that_nothing_replaces_is_no_longer_covered(other):
    assert ChangeKind.LOST in verdicts(other, swept("add", 2, "b"))


def test_a_sweep_of_one_release_stays_out_of_the_step_to_another():
    both = results(cell(torch="2.15.0"), cell(torch="2.16.0"), *OLD.cells)
    compared = diff_releases(both, both, "2.15", "2.16")
    assert (compared.changes, compared.unchanged) == ([], 1)


def test_a_sweep_does_not_stand_in_for_a_missing_catalogue_run():
    both = results(cell(torch="2.16.0"), *OLD.cells)
    assert with_gaps(both, ["2.15.0"]).problems == ("no results arrived for torch 2.15.0",)
    assert with_gaps(OLD, ["2.15.0"]).problems == ()


def test_two_samples_are_never_merged_into_one_cell():
    with pytest.raises(UsageError, match="its sample is"):
        merge([OLD, results(swept("add", 1, "c", "2.15.0"))])
