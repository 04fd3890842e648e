from playwright.sync_api import expect

from harness.results.data import DataSummary, Distribution, WorstInput
from harness.results.metrics import Metric
from harness.results.records import NO_TORCH, CaseRecord, Results
from tests.results.invented import cell

NAME = "<img src=x>.npz"
COSINES = Distribution(
    output="output 'y'",
    metric=Metric.COSINE,
    minimum=0.9,
    lowest=0.6,
    fifth=0.95,
    median=0.98,
    highest=1,
    bins=(1, 0, 0, 999),
)
DATA = DataSummary(
    source="data",
    count=1000,
    met=999,
    unjudged=0,
    sizes={"x": ((1, 9), (4, 4))},
    distributions=(COSINES,),
    worst=(WorstInput(name=NAME, detail="cosine 0.6", file="inputs/worst.npz"),),
)


def test_a_comparison_draws_its_distribution_and_names_the_worst_input(visit):
    compared = cell("b.onnx", NO_TORCH, "mismatch", file="a.onnx", exporter="file", onnx="b.onnx", mode=None, data=DATA)
    page = visit(Results(cases={compared.case_key: CaseRecord(source="", line=0)}, cells=[compared]))
    verdict = page.locator("article.model")
    for said in (
        "b.onnx did not pass against a.onnx",
        "1,000 inputs of data: 999 passed",
        "x: [some of 1 to 9, 4]",
        NAME,
    ):
        expect(verdict).to_contain_text(said)
    heights = [bar.bounding_box()["height"] for bar in verdict.locator(".distribution rect").all()]
    assert 1 < heights[0] < heights[1] / 10
    expect(verdict.locator("rect.misses")).to_have_count(1)
    assert not page.locator("img").count()
    page.locator("#matrix tr.case button").last.click()
    expect(page.locator("dialog .distribution")).to_contain_text("median 0.98000")
