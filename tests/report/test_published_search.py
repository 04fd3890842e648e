"""What visitors type, on the published results. The errors are worded as torch, ORT and TVM print them."""

import re

from playwright.sync_api import expect

from harness.environments.matrix import matrix

NEWEST = f"on torch {matrix().versions[-1]}"
SUBJECTS = {
    "nn.GroupNorm(32, 64)": f"GroupNorm {NEWEST}: right in ORT and TVM under both exporters, except on an empty batch.",
    "F.interpolate": f"interpolate {NEWEST}: ",
    "sdpa": f"sdpa {NEWEST}: ",
    "torch.stft": f"stft {NEWEST}: ",
    "x.cumsum(0)": f"cumsum {NEWEST}: ",
    "Llama": f"Llama {NEWEST}: ",
    "2.16": f"{NEWEST}, these pass: ",
    "onnxruntime": "in ORT under dynamo",
}
ERRORS = {  # and a text that the cells found must hold
    "Fatal error: ATen is not a registered function/op": "ATen",
    "No Op registered for ATen with domain_version of 11": "ATen",
    "Unsupported model IR version: 10, max supported IR version: 9": "IR version",
    "tvm.error.OpNotImplemented: The following operators are not supported for frontend ONNX: Loop": "Loop",
    "Unsupported: ONNX export of operator adaptive_max_pool2d, output size that are not factor of input": "adaptive",
}


def ask(page, text):
    page.fill("#search", text)
    page.keyboard.press("Enter")
    return page.locator("#answer")


def test_what_people_type_gets_its_answer_first(visit, published):
    page = visit(published)
    for text, line in SUBJECTS.items():
        expect(ask(page, text).locator(".line")).to_contain_text(line)
        expect(page.locator("#answer .line")).to_be_in_viewport()
    for text, held in ERRORS.items():
        expect(ask(page, text).locator(".line")).to_contain_text(re.compile(r"in [\d,]+ cells"))
        expect(page.locator("#answer .fault").first).to_contain_text(held)

    ask(page, "nn.Linear")
    assert [name for name in page.locator("#operator-list .name").all_text_contents() if "bilinear" in name] == []
    evidence = [ask(page, text).locator(".muted").first.text_content() for text in ("nn.Upsample", "F.interpolate")]
    assert evidence[0] == evidence[1]
