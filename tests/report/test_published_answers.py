"""Every subject's support table is held to the cells of the published results."""

import re
from collections import Counter

import pytest

from harness.report.answers.tables import tables
from harness.report.timeline import Timeline


@pytest.fixture(scope="module")
def every_table(published):
    return list(tables(published, Timeline(published)))


def test_each_caveat_has_cells_of_its_own_lane_and_each_cell_that_does_not_work_has_a_caveat(published, every_table):
    timeline = Timeline(published)
    for subject, entries in every_table:
        for lane, numbers, support in entries:
            cells = [published.cells[number] for number in numbers]
            where = subject.names[0], lane
            assert {(timeline.index(one), one.export_type, one.exporter, one.runtime) for one in cells} == {lane}, where
            assert all(caveat.cells for caveat in support.caveats), where
            places = sorted(place for caveat in support.caveats for place in caveat.cells)
            assert places == [place for place, cell in enumerate(cells) if not cell.works], where
            assert (support.working, support.total) == (len(cells) - len(places), len(cells)), where
            if support.verdict == "right":
                assert any(cell.works for cell in cells), where
                assert not any(cell.status.failed or cell.mode not in ("honoured", None) for cell in cells), where


def test_no_wrong_answer_is_left_out(published, every_table):
    wrong = {}
    for number, cell in enumerate(published.cells):
        if cell.status == "mismatch":
            wrong.setdefault(cell.case_key, set()).add(number)
    assert wrong
    assert wrong.keys() <= {case for subject, _ in every_table for case in subject.cases}
    for subject, entries in every_table:
        said = {
            numbers[place]
            for _, numbers, support in entries
            for caveat in support.caveats
            for place in caveat.cells
            if caveat.shortfall == support.verdict == "wrong"
        }
        assert said == {number for case in subject.cases for number in wrong.get(case, ())}, subject.names[0]


def test_a_name_finds_one_subject(every_table):
    uses = Counter(name for subject, _ in every_table for name in subject.names)
    assert max(uses.values()) == 1


def test_a_condition_holds_in_each_of_its_samples_and_in_none_that_works(published, every_table):
    checked = 0
    for _, entries in every_table:
        for _, numbers, support in entries:
            for caveat in support.caveats:
                match = re.fullmatch(r"on (?:(\d)-D )?(?:(bool|[a-z]+\d+) )?input", caveat.condition)
                for place, number in enumerate(numbers if match else ()):
                    cell = published.cells[number]
                    if cell.sample and (cell.works or place in caveat.cells):
                        assert meets(cell, *match.groups()) == (place in caveat.cells), (cell.key, caveat)
                        checked += 1
    assert checked > 100


def meets(cell, rank, dtype):
    first = re.match(r"[^(]*\(\w+\[([^\]]*)\]", cell.sample.call)
    has_rank = rank is None or (first is not None and len(first[1].split()) == int(rank))
    return has_rank and (dtype is None or f"dtype={dtype}," in cell.case)
