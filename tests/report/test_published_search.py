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
        ("x % y tvm", "torch.remainder"),
        ("a//2", "torch.floor_divide"),
        ("MaxPool", "F.max_pool3d"),
        ("does pooling export to tvm", "F.adaptive_avg_pool1d"),
        ("Llama", "llama_static_cache"),
        ("resnet50", "resnet"),
        ("GPT2LMHeadModel", "gpt2"),
        ("BertModel", "bert"),
        ("transformers.T5ForConditionalGeneration", "t5_decoder"),
        ('BertForSequenceClassification.from_pretrained("bert-base-uncased")', "bert"),
        ("my layer norm gives garbage after the upgrade", "nn.LayerNorm"),
        ("why is softmax so slow all the time?", "nn.Softmax"),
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


def test_a_wrong_answer_leads_with_its_reason_and_takes_no_condition_from_errors(page):
    [roll] = caveats(lane(ask(page, "torch.roll"), "torchscript", "ort"), "wrong")
    assert "not taken modulo" in roll
    assert "2-D" not in roll
    [smoothed] = caveats(lane(ask(page, "F.cross_entropy"), "dynamo", "ort"), "wrong")
    assert re.search("with label_smoothing=0.2.*never uses it", smoothed)


def test_a_fall_back_to_the_cpu_is_not_called_an_error(page):
    said = caveats(lane(ask(page, "torch.bitwise_left_shift webgpu"), "torchscript", "ort:webgpu"), "error")
    assert [caveat.startswith("Falls back to the CPU") for caveat in said] == [True]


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
    for runtime in ("ort", "tvm"):
        [half] = caveats(lane(answer, "torchscript", runtime), "wrong")
        assert half.startswith("Wrong answer in scaled_dot_product_attention_causal_half")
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


def test_a_call_has_the_wrong_answers_of_its_operator_and_a_kernels_errors_are_the_kernels(page):
    assert verdict(lane(ask(page, "torch.remainder"), "dynamo", "tvm")) == "wrong"
    errors = caveats(lane(ask(page, "F.grid_sample tvm dynamo=False"), "torchscript", "tvm"), "error")
    assert errors
    assert all(error.startswith("Error in torch.grid_sampler_") for error in errors)


@pytest.mark.parametrize(
    ("words", "runtime"),
    [
        ("onnxruntime-web", "ort-web"),
        ("in ONNX Runtime Web", "ort-web"),
        ("ort-web", "ort-web"),
        ("onnxruntime-web/webgpu", "ort:webgpu"),
        ("onnxruntime aarch64", "ort-arm64"),
        ("ort-arm64", "ort-arm64"),
    ],
)
def test_a_target_is_found_by_its_usual_names(page, words, runtime):
    answer = ask(page, f"torch.topk {words}")
    assert {place.get_attribute("data-runtime") for place in answer.locator("td").all()} == {runtime}
    assert answer.locator(".left-out").count() == 0


def test_a_right_answer_says_what_it_assumes_and_what_was_not_run(page):
    assert (
        "position_ids" in lane(ask(page, "gpt2 dynamo"), "dynamo", "ort").locator("[data-limit=assumed]").text_content()
    )
    untried = lane(ask(page, "torch.topk ort-web"), "dynamo", "ort-web").locator("[data-limit=untried]")
    assert untried.locator("summary").text_content() == "Not run here: 1 call that fails in ort"
    assert ask(page, "torch.topk ort").locator("[data-limit]").count() == 0


def test_the_releases_that_were_run_are_those_of_the_exporter_asked_about(page):
    assert "It was run in torch 2." in ask(page, "nn.GroupNorm dynamo").text_content()
    assert "It was run in torch 1." in ask(page, "nn.GroupNorm torchscript").text_content()


def test_an_error_of_old_releases_gets_their_command_and_blames_no_operator(page):
    answer = ask(page, "Unsupported model IR version: 10, max supported IR version: 9")
    assert answer.locator("pre").text_content() == "harness export model.py:net --runtime ort@1.17 --out model.onnx"
    assert "See the support of" not in answer.text_content()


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
    answer = ask(page, "RuntimeError: while lowering aten::median, my own pass gave up")
    assert answer.locator(".line").text_content().startswith("A guess")
    assert "median" in answer.locator(".fault").first.text_content()
    assert not re.search(r"since|\b[12]\.\d+\.\d", answer.text_content())
    expect(page.locator("#findings")).to_be_hidden()
    expect(page.locator("#ort-releases")).to_be_hidden()
    assert set(page.locator("#matrix .remark").all_text_contents()) == {""}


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


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("why does my avg_pool2d give different results in onnxruntime", "“give”, “different” and “results”"),
        ("avg_pool2d different", "“different”"),
        ("avg_pool2d results", "“results”"),
    ],
)
def test_unknown_words_are_left_out_and_hide_no_wrong_answer(page, text, left_out):
    answer = ask(page, text)
    assert answer.locator(".left-out").text_content() == f"Left out of the search: {left_out}."
    assert "wrong" in [verdict(lane(answer, exporter, "ort")) for exporter in ("dynamo", "torchscript")]


@pytest.mark.parametrize(
    ("error", "ours"),
    [
        (
            "Exporting the operator 'aten::searchsorted' to ONNX opset version 20 is not supported",
            r"no translation for aten::searchsorted\b",
        ),
        ("No ONNX function found for <OpOverload(op='aten.median', overload='dim')>", r"translation .*aten\.median\b"),
        ("Unsupported FX nodes: {'call_function': ['prims.iota.default']}.", r"translation .*prims\.iota\b"),
        ("NOT_IMPLEMENTED : Could not find an implementation for Gemm(13) node with name 'a'", r"a kernel for Gemm\b"),
        ("Fatal error: aten:softplus(-1) is not a registered function/op", "Runtime lacks the ATen operator softplus"),
        ("The following operators are not supported for frontend ONNX: Loop", r"a converter for (\w+, )*Loop\b"),
        ('File "a.py", line 3, in f ValueError: Dynamic pads are not supported yet.', "Dynamic pads are not supported"),
        ("Opset 20 is under development and support for this is limited", "lacks opset"),
        ("Unknown model file format version.", "lacks (this )?IR version"),
    ],
)
def test_a_librarys_own_words_find_the_cells_that_hold_ours(page, published, error, ours):
    count = sum(cell.status.failed and bool(re.search(ours, cell.detail)) for cell in published.cells)
    assert ask(page, error).locator(".line").text_content().startswith(f"Found in {count:,} failing cell")


@pytest.mark.parametrize(
    ("operator", "said"),
    [("mylib.nms3d", "was not run"), ("mylib.median", "was not run"), ("aten.relu", "was run")],
)
def test_a_missing_translation_that_no_cell_has_says_whether_the_operator_was_run(page, operator, said):
    answer = ask(
        page,
        f"DispatchError: No ONNX function found for <OpOverload(op='{operator}', overload='default')>. Failure message:"
        " No decompositions registered for the real-valued input. ConversionError: Failed to convert the exported"
        " program to an ONNX model. This is step 3/3 of exporting the model to ONNX.",
    )
    assert f"{operator} {said}" in answer.text_content()
    assert answer.locator(".fault").count() == 0


def test_an_old_ort_release_has_its_usual_cause_and_its_command(page):
    answer = ask(page, "onnxruntime 1.14.1")
    assert re.search("Usual cause.*IR version", lane(answer, "dynamo", "ort@1.14").text_content())
    assert "at the default opset" in lane(answer, "torchscript", "ort@1.14").text_content()
    assert answer.locator("pre").text_content() == "harness export model.py:net --runtime ort@1.14 --out model.onnx"


def test_the_upgrade_view_tells_cases_from_their_opsets(page):
    page.evaluate("location.hash = 'to=2.16.0|dynamo|ort&from=2.6.0|torchscript|ort'")
    expect(page.locator("#from-torch")).to_have_value("2.6.0")
    said = re.match(r"Of (\d+) pairs of case and opset \((\d+) cases", page.text_content("#compare .status"))
    assert int(said[1]) > int(said[2])


def test_the_heading_starts_with_what_was_asked(page):
    assert ask(page, "nn.InstanceNorm2d tvm").locator(".line").text_content().startswith("nn.InstanceNorm2d (judged by")


def test_the_matrix_points_to_the_sweep_and_a_phone_shows_a_caveats_operator(page):
    answer = ask(page, "can I export torch.fft.rfft to onnx?")
    assert page.text_content("#matrix .status").startswith("The search finds only swept samples")
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 740})
    why = answer.locator(".why", has_text="no translation for").first
    is_whole = why.evaluate("why => why.scrollHeight <= why.clientHeight && why.clientHeight > 0")
    page.set_viewport_size(size)
    assert is_whole


def test_a_rows_setting_is_level_with_its_marks(page):
    ask(page, "x.scatter_reduce")
    rows = page.locator("#matrix tr.case").all()
    assert rows
    for row in rows[:4]:
        setting, mark = (row.locator(part).first.bounding_box() for part in (".setting", "td > .mark"))
        assert mark["y"] < setting["y"] + setting["height"] / 2 < mark["y"] + mark["height"]
