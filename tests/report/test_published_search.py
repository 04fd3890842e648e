"""What visitors type, on the published results. The errors are worded as torch, ORT and TVM print them."""

import re

import pytest
from playwright.sync_api import expect

from harness.environments.matrix import matrix

NEWEST = matrix().versions[-1]


@pytest.fixture(scope="module")
def page(browser, published_page):
    """One page for all the searches, since it takes seconds to open."""
    faults = []
    opened = browser.new_page(offline=True)
    opened.on("pageerror", lambda error: faults.append(error.stack))
    opened.goto(published_page.as_uri(), timeout=0)
    expect(opened.locator("main:not([aria-busy])")).to_be_visible()
    yield opened
    opened.close()
    assert faults == []


def ask(page, text):
    page.fill("#search", text)
    page.keyboard.press("Enter")
    page.wait_for_function("text => new URLSearchParams(location.hash.slice(1)).get('q') === text", arg=text)
    return page.locator("#answer")


def lane(answer, exporter, runtime):
    return answer.locator(f'td[data-exporter="{exporter}"][data-runtime="{runtime}"]')


def verdict(place):
    return place.locator("[data-verdict]").get_attribute("data-verdict")


def caveats(place, shortfall):
    return place.locator(f"[data-shortfall={shortfall}] > summary").all_text_contents()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("nn.GroupNorm(32, 64)", "nn.GroupNorm"),
        ("does GroupNorm export to tvm", "nn.GroupNorm"),
        ("Can I use nn.BatchNorm1d(8) with ONNX Runtime?", "F.batch_norm"),
        ("nn.Upsample", "F.interpolate"),
        ("x.resize_(2, 3)", "Tensor.resize_"),
        ("sdpa", "F.scaled_dot_product_attention"),
        ("x.cumsum(0)", "torch.cumsum"),
        ("torch.clip", "torch.clamp"),
        ("MaxPool", "F.max_pool3d"),
        ("does pooling export to tvm", "F.adaptive_avg_pool1d"),
        ("Llama", "llama_static_cache"),
        ("resnet50", "resnet"),
    ],
)
def test_what_people_type_finds_its_subject(page, text, name):
    line = ask(page, text).locator(".line")
    assert name in line.locator("code").all_text_contents()
    assert line.text_content().endswith(f" on torch {NEWEST}")
    expect(line).to_be_in_viewport()


def test_interpolate_has_its_wrong_answers_and_no_sample_of_another_call(page):
    answer = ask(page, "F.interpolate dynamo ort")
    assert verdict(answer) == "wrong"
    assert any("antialias=True" in caveat for caveat in caveats(answer, "wrong"))
    names = page.locator("#operator-list .name").all_text_contents()
    assert any("interpolate" in name for name in names)
    assert not any(name.startswith("resize_") for name in names)


def test_dropout_fails_only_in_training_mode(page):
    answer = ask(page, "nn.Dropout")
    for exporter in ("dynamo", "torchscript"):
        said = caveats(lane(answer, exporter, "ort"), "error") + caveats(lane(answer, exporter, "tvm"), "wrong")
        assert len(said) >= 2
        assert all("in training mode" in caveat for caveat in said)


def test_attentions_caveats_stay_in_their_lanes_and_open_their_cells(page):
    answer = ask(page, "scaled_dot_product_attention")
    assert any(caveat.startswith("Error on 3-D input") for caveat in caveats(lane(answer, "dynamo", "ort"), "error"))
    assert "float16" not in "".join(caveats(answer, "error"))
    assert [caveats(lane(answer, "torchscript", runtime), "wrong") for runtime in ("ort", "tvm")] == [[], []]
    wrong = lane(answer, "dynamo", "tvm").locator("[data-shortfall=wrong]")
    assert re.match(r"Wrong answer in attention_masked_row 1 of \d+", wrong.text_content())
    wrong.locator("summary").click()
    wrong.locator("[data-outcome=mismatch]").click()
    page.wait_for_url(re.compile(r"attention_masked_row%7Cdynamo%7CONNX%7Cdefault%7Ctvm"))
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "cell=" not in url)


def test_what_passes_is_not_said_to_fail(page):
    detectors = lane(ask(page, "detector"), "torchscript", "ort")
    assert (verdict(detectors), detectors.locator(".share").text_content()) == ("right", "2 of 2 right")
    lstm = lane(ask(page, "is nn.LSTM safe"), "torchscript", "ort")
    assert verdict(lstm) == "partly"
    assert [caveat.startswith("Error with proj_size=2") for caveat in caveats(lstm, "error")] == [True]


def test_an_ignored_mode_is_never_right(page):
    assert verdict(lane(ask(page, "EmbeddingBag ONNX_ATEN"), "dynamo", "ort")) == "broken_mode"
    assert lane(ask(page, "ONNX_ATEN"), "dynamo", "ort").text_content().startswith("0% right")


def test_a_release_is_found_as_torch_prints_it(page):
    for text, is_missing in {"torch 2.5.0": True, "2.5.1+cpu": False, "GroupNorm 2.5.0a0+git1a2b3c": True}.items():
        answer = ask(page, text)
        assert answer.locator(".line").text_content().endswith(" on torch 2.5.1")
        assert answer.locator(".stand-in").count() == is_missing
    answer = ask(page, "GroupNorm torch==1.8.1")
    assert answer.locator(".stand-in").text_content().startswith("Torch 1.8.1 was not run")
    assert answer.locator("table").count() == 0


def test_an_error_is_answered_from_all_its_cells(page, published):
    cells = [cell for cell in published.cells if re.search("lacks (a converter for )?ATen", cell.detail)]
    special = sum(cell.export_type != "ONNX" for cell in cells)
    answer = ask(page, "ATen is not a registered function/op")
    text = answer.text_content()
    assert f"Found in {len(cells):,} failing cells" in text
    assert f"{special:,} of them come from an export type other than ONNX" in text
    assert "Usual fix: use export type ONNX" in text
    assert "harness repair" in text
    assert "ONNX_ATEN writes ATen nodes" in answer.locator(".fault").first.text_content()


@pytest.mark.parametrize(
    ("error", "held"),
    [
        ("No Op registered for ATen with domain_version of 11", "ATen"),
        ("Unsupported model IR version: 10, max supported IR version: 9", "IR version"),
        ("tvm.error.OpNotImplemented: The following operators are not supported for frontend ONNX: Loop", "Loop"),
        ("Unsupported: ONNX export of operator adaptive_max_pool2d, output size that are not factor of", "adaptive"),
    ],
)
def test_a_pasted_error_finds_its_cause(page, error, held):
    assert held in ask(page, error).locator(".fault").first.text_content()


def test_a_near_match_is_a_guess_and_claims_no_release(page):
    answer = ask(page, "Exporting the operator 'aten::median' to ONNX opset version 17 is not supported.")
    assert answer.locator(".line").text_content().startswith("A guess")
    assert "median" in answer.locator(".fault").first.text_content()
    assert not re.search(r"since|\b[12]\.\d+\.\d", answer.text_content())
    expect(page.locator("#findings")).to_be_hidden()


@pytest.mark.parametrize(
    "error",
    [
        "Exporting the operator 'aten::_transformer_encoder_layer_fwd' to ONNX opset version 17 is not supported.",
        "Exporting the operator 'torchvision::deform_conv2d' to ONNX opset version 17 is not supported.",
        "Unsupported: ONNX export of operator unheard_of, output size that are not factor of input size.",
        "No ONNX function found for <OpOverload(op='aten.unheard_of', overload='default')>",
        "the exporter has no translation for aten::medi",
        "tvm.error.OpNotImplemented: The following operators are not supported for frontend ONNX: TfIdfVectorizer",
        "[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for DeformConv(19) node",
    ],
)
def test_an_error_about_an_operator_that_never_ran_finds_nothing(page, error):
    assert ask(page, error).text_content().startswith("No case, operator or error here matches")
