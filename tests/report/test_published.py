"""The committed results of the whole matrix."""

import collections

from playwright.sync_api import expect

from harness.engine.catalogue import catalogue_sources
from harness.environments.matrix import matrix
from harness.expectations.review import Expectations


def test_every_release_is_there_and_as_expected(published):
    expectations = Expectations(catalogue_sources(), "linux-x86_64")
    cells = [cell for cell in published.cells if not cell.swept]
    assert {cell.torch for cell in cells} >= set(matrix().versions)
    assert [cell.key for cell in cells if cell.status == "harness_error" or expectations.review(cell)[1]] == []
    assert published.problems == ()


def test_every_release_met_every_case_in_every_setting(published):
    met = collections.defaultdict(set)
    for cell in published.cells:
        if not (cell.swept or cell.variant) and cell.runtime in ("ort", "tvm") and cell.opset_requested is None:
            met[cell.torch, cell.exporter, cell.export_type, cell.runtime].add(cell.case_key)
    cases = set().union(*met.values())
    assert {setting: len(cases - found) for setting, found in met.items() if found != cases} == {}


def test_the_sweep_accounts_for_every_operator(published):
    swept = [cell for cell in published.cells if cell.swept]
    assert len({cell.function for cell in swept if cell.status.counts}) >= 600
    assert [cell.key for cell in swept if cell.status == "harness_error" or not (cell.works or cell.detail)] == []


def test_the_page_opens_on_the_runtime_that_met_every_release(visit, published):
    page = visit(published)
    expect(page.locator("#switch-runtime")).to_have_value("ort")
    expect(page.locator("main")).to_contain_text("ONNX_ATEN is ignored in torch 1.12.0 to 1.13.0")
    expect(page.locator(".coverage li")).to_have_count(4)
