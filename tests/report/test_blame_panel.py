"""What `explain` found, in a cell's panel."""

from playwright.sync_api import expect

from harness.results.explanation import Explanation, Place, Repro
from harness.results.records import Blame
from harness.results.vocabulary import Party
from tests.results.invented import cell, results

SCRIPT = "import onnx\nprint('</script><img src=x>')\n"
PLACES = tuple(
    Place(operations=("Resize",), node="Resize", source=f"net.py:{line}", code="y = up(<b>x</b>)", module="body.3")
    for line in range(40, 47)
)
EXPLAINED = cell(
    "upsample",
    "2.16.0",
    "mismatch",
    blame=Blame(Party.RUNTIME, "Resize", "net.py:40"),
    explanation=Explanation(
        reason="the graph gives eager's answer elsewhere",
        evidence=("ONNX's checker: accepts the graph",),
        places=PLACES,
        repro=Repro(path="repro/upsample.py", text=SCRIPT),
    ),
)


def test_the_panel_shows_blame_places_and_script(visit):
    page = visit(results(EXPLAINED))
    page.locator("#matrix td > button").first.click()
    panel = page.locator("dialog")
    for text in (
        "The runtime",
        "eager's answer elsewhere",
        "accepts the graph",
        "up(<b>x</b>)",
        "repro/upsample.py",
    ):
        expect(panel).to_contain_text(text)
    expect(panel.get_by_text("net.py:46")).to_be_hidden()
    panel.get_by_text("2 more places").click()
    expect(panel.get_by_text("net.py:46")).to_be_visible()
    panel.get_by_text("The script", exact=True).click()
    assert panel.locator("details .copyable pre").text_content() == SCRIPT
    expect(panel.locator("img")).to_have_count(0)
