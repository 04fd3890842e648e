import itertools

import pytest
from msgspec.structs import replace

from harness.errors import UsageError
from harness.results.gaps import gaps, with_gaps
from harness.results.merge import merge
from harness.results.records import Blame, CaseRecord, Known, Shard
from harness.results.vocabulary import Party
from tests.results.invented import cell, environment, results


def shard(index, count=3, selection="abc"):
    return results(cell(f"case{index}"), shards=(Shard(selection, index, count),))


def test_parts_add_up_in_any_order():
    cells = [cell("a", "1.9.0"), cell("a", "1.12.0", "mismatch"), cell("b", "1.12.0")]
    for order in itertools.permutations(cells):
        assert merge([results(each) for each in order]) == results(*cells)


def test_nothing_merges_to_nothing():
    assert merge([]) == results()


def test_a_cached_cell_agrees_with_a_fresh_one():
    fresh, cached = results(cell()), results(cell(cached=True))
    assert merge([fresh, cached]) == merge([cached, fresh]) == fresh


def test_what_only_one_side_says_survives():
    known, blame = Known("why"), Blame(Party.RUNTIME, "MaxPool", None)
    judged, explained = results(cell(status="crash", known=known)), results(cell(status="crash", blame=blame))
    both = results(cell(status="crash", known=known, blame=blame))
    assert merge([judged, explained]) == merge([explained, judged]) == both


def test_a_rerun_replaces_a_harness_error():
    broken, rerun = results(cell(status="harness_error")), results(cell(status="mismatch"))
    assert merge([broken, rerun]) == merge([rerun, broken]) == rerun


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"status": "pass"}, 'status is "unsupported" in the first and "pass" in the second'),
        ({"mode": "leaked"}, "mode is"),
        ({"opset": 9}, "opset is 13 in the first and 9"),
        ({"aten_ops": ("amax",)}, "aten_ops is"),
        ({"detail": "no Loop"}, "no Loop"),
    ],
)
def test_a_disagreement_is_refused_with_its_cause(change, message):
    parts = [results(cell(status="unsupported")), results(cell(**{"status": "unsupported"} | change))]
    with pytest.raises(UsageError, match=r"monday and friday disagree about cases/pooling\.py:pool on torch") as error:
        merge(parts, ["monday", "friday"])
    assert message in str(error.value)


def test_each_cell_keeps_its_own_environment_when_keys_collide():
    parts = [
        results(cell(python), environments={"1.12.0": environment("1.12.0", python=python)})
        for python in ("3.10.1", "3.10.2")
    ]
    merged = merge(parts)
    assert [merged.environments[each.environments[0]].python for each in merged.cells] == ["3.10.1", "3.10.2"]


def test_an_edited_case_is_flagged_and_shown_as_it_is_now():
    def run(torch, day, source):
        cases = {"cases/pooling.py:pool[n=1]": CaseRecord(source=source, line=1)}
        return results(cell("pool[n=1]", torch), created=day, cases=cases)

    merged = merge([run("1.11.0", "2026-02-01", "new"), run("1.12.0", "2026-01-01", "old")])
    assert [record.source for record in merged.cases.values()] == ["new"]
    assert merged.problems[0].startswith("cases/pooling.py:pool was edited")


def test_a_missing_shard_is_noticed_until_it_arrives():
    partial = with_gaps(merge([shard(1), replace(shard(3), problems=("interrupted",))]))
    assert partial.problems == ("interrupted", "shard 2/3 is missing (selection abc)")
    assert with_gaps(merge([partial, shard(2)])).problems == ("interrupted",)


def test_a_shard_of_another_selection_fills_no_gap():
    assert len(gaps(merge([shard(1, 2, "abc"), shard(2, 2, "xyz")]))) == 2


def test_one_whole_split_of_a_selection_is_enough():
    assert gaps(merge([shard(1, 2), shard(2, 2), shard(1, 3)])) == []


def test_an_expected_release_is_missing_until_its_own_environment_arrives():
    partial = with_gaps(results(cell(torch="2.16.0", variant="newest")), ["2.16.0"])
    assert partial.problems == with_gaps(merge([partial])).problems == ("no results arrived for torch 2.16.0",)
    assert with_gaps(merge([partial, results(cell(torch="2.16.0"))])).problems == ()
