"""Issues that are written once, and that find their own cells."""

import pytest
from msgspec.structs import replace

from harness.errors import UsageError
from harness.expectations.review import Expectations
from harness.expectations.rewrite import rewrite
from harness.files import read_toml
from harness.models.catalogue import builtin_folder, catalogue_sources
from tests.results.invented import cell

ISSUES = """
[[issue]]
id = "no-loop"
reason = "It has no Loop."
link = "https://example.org/1"
status = "unsupported"
runtime = ["tvm"]
holds = ["Loop"]
cause = "TVM lacks*"
"""


@pytest.fixture
def review(tmp_path):
    (tmp_path / "family.py").touch()
    (tmp_path / "_issues.toml").write_text(ISSUES)

    def review(known="", **fields):
        (tmp_path / "family.toml").write_text(known)
        (source,) = catalogue_sources(tmp_path)
        return Expectations([source]).review(replace(cell(), file=source.file, **{"runtime": "tvm", **fields}))

    return review


def test_an_issue_finds_the_cells_whose_graph_holds_its_operator(review, tmp_path):
    failing = {"status": cell(status="unsupported").status, "cause": "TVM lacks a converter"}
    known, surprise = review(operators={"Loop": 1}, **failing)
    assert (known.known.issue, known.known.link, surprise) == ("no-loop", "https://example.org/1", None)
    assert not rewrite(tmp_path / "family.py", [], [known])
    assert review(operators={"Add": 1}, **failing)[1].startswith("unexpected unsupported")
    assert review(operators={"Loop": 1}, runtime="ort", **failing)[1].startswith("unexpected unsupported")
    assert review(operators={"Loop": 1})[1].startswith("unexpected pass")


def test_an_entry_takes_its_reason_from_the_issue_that_it_names(review):
    entry = '[[known]]\nstatus = "crash"\nissue = "{}"\nwhere = [{{}}]'
    assert review(entry.format("no-loop"), status=cell(status="crash").status)[0].known.reason == "It has no Loop."
    with pytest.raises(UsageError, match="Did you mean 'no-loop'"):
        review(entry.format("no-lop"))


@pytest.mark.parametrize("folder", [".", "_architectures", "_findings", "_quantised"])
def test_no_reason_of_a_catalogue_is_written_twice_and_every_issue_is_used(folder):
    """An entry can only name an issue of its own folder."""
    tables = [read_toml(path, dict) for path in (builtin_folder() / folder).glob("*.toml")]
    assert tables
    known, issues = ([entry for table in tables for entry in table.get(key, ())] for key in ("known", "issue"))
    reasons = [entry["reason"] for entry in (*known, *issues) if "reason" in entry]
    assert sorted(reasons) == sorted(set(reasons))
    assert {issue["id"] for issue in issues if "status" not in issue} == {
        one["issue"] for one in known if "issue" in one
    }
