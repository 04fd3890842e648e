from harness.fixes.releases import other_releases
from harness.results.workaround import Remedy, Workaround
from tests.results.invented import cell

BROKEN = cell("pool", "2.5.1", "export_error")


def advice(*cells):
    return [each.summary for found in other_releases(cells).values() for each in found.workarounds]


def test_the_next_newer_release_comes_before_an_older_one():
    passing = [cell("pool", torch) for torch in ("2.16.0", "2.4.1", "2.11.0", "1.12.0")]
    assert advice(BROKEN, *passing) == ["use torch 2.11.0"]
    assert advice(BROKEN, passing[1], passing[3]) == ["use torch 2.4.1"]


def test_what_else_differs_is_said():
    other = cell("pool", "2.6.0", exporter="dynamo", call="the call")
    assert advice(BROKEN, other) == ["use torch 2.6.0 with the dynamo exporter"]
    assert other_releases([BROKEN, other])[BROKEN.key].workarounds[0].call == "the call"


def test_only_a_pass_of_that_case_in_that_runtime_counts():
    assert not advice(
        BROKEN, cell("other", "2.6.0"), cell("pool", "2.6.0", runtime="tvm"), cell("pool", "2.7.1", "mismatch")
    )


def test_a_cheaper_workaround_stays():
    cheaper = Workaround(kind=Remedy.SETTINGS, summary="use opset 17", call="")
    assert not advice(cell("pool", "2.5.1", "export_error", workarounds=(cheaper,)), cell("pool", "2.6.0"))
