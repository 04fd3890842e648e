"""`harness compare` with a script or a whole program's recording on one side or both, and `harness record`."""

import json
import shlex
import shutil
import subprocess
import textwrap

import pytest

import harness
from harness.environments.build import ensure
from harness.environments.specs import named_spec
from harness.results.rerun import rerun_in
from harness.results.storage import PLAIN, load

OLD = ("--torch", "1.12")
NETS = """
    import torch
    from torch import nn

    MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def classifier():
        torch.manual_seed(1)
        return nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 6)).eval()

    class Whole(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = classifier()

        def forward(self, picture):
            return self.net(((picture.float() / 255 - MEAN) / STD).permute(0, 3, 1, 2)).softmax(1)

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(2)
            self.words, self.kinds = nn.Embedding(20, 8), nn.Embedding(2, 8)

        def forward(self, ids, mask, kinds):
            return ((self.words(ids) + self.kinds(kinds)) * mask[..., None]).sum(1)

    class Tagger(Encoder):
        def forward(self, ids, mask, kinds):
            states = self.words(ids) + 0.1 * super().forward(ids, mask, kinds)[:, None]
            return states, torch.tanh(states[:, 0])

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(3)
            self.words, self.mix, self.head = nn.Embedding(20, 8), nn.Linear(8, 8), nn.Linear(8, 20)

        def forward(self, token, state):
            state = torch.tanh(self.mix(state) + self.words(token))
            return self.head(state), state
"""
EXPORTS = """
    import os, numpy as np, onnx, torch, nets

    def export(model, example, path, inputs, outputs):
        axes = {name: {0: "batch", 1: "length"} if len(inputs) == 3 else {0: "batch"} for name in inputs}
        torch.onnx.export(model, example, path, input_names=inputs, output_names=outputs, dynamic_axes=axes)

    class Reordered(nets.Encoder):
        def forward(self, kinds, ids, mask):
            return super().forward(ids.long(), mask.long(), kinds.long())

    os.mkdir("files")
    np.save("pictures.npy", np.random.RandomState(0).randint(0, 256, (3, 16, 16, 3)).astype("uint8"))
    net, x, ids = nets.classifier(), torch.zeros(1, 3, 16, 16), torch.ones(1, 4, dtype=torch.int32)
    export(net, x, "net.onnx", ["pixels"], ["scores"])
    net[3].weight.data[2] *= 1.1
    export(net, x, "spoilt.onnx", ["pixels"], ["scores"])
    whole, picture = nets.Whole(), torch.zeros(1, 16, 16, 3, dtype=torch.uint8)
    export(whole, picture, "whole.onnx", ["picture"], ["shares"])
    whole.net = net
    export(whole, picture, "spoilt_whole.onnx", ["picture"], ["shares"])
    export(Reordered(), (ids, ids + 0, ids + 0), "reordered.onnx", ["c", "a", "b"], ["summary"])
    export(nets.Encoder(), (ids.long(), ids.long(), ids.long()), "files/encoder.onnx", ["ids", "mask", "kinds"], ["y"])
    export(nets.Tagger(), (ids.long(), ids.long(), ids.long()),
        "both.onnx", ["ids", "mask", "kinds"], ["states", "pooled"])
    onnx.utils.extract_model("both.onnx", "tagger.onnx", ["ids", "mask", "kinds"], ["states"])
    decoder, step = nets.Decoder(), (torch.tensor([1]), torch.zeros(1, 8))
    export(decoder, step, "files/decoder.onnx", ["token", "state"], ["logits", "next"])
    decoder.mix.weight.data[0] *= -1
    export(decoder, step, "spoilt_decoder.onnx", ["token", "state"], ["logits", "next"])
"""
CLASSIFY = """
    import sys, time, numpy as np, torch, nets
    model, names = nets.classifier(), ["ant", "bee", "cat", "dog", "eel", "fox"]
    pictures = torch.from_numpy(np.load(sys.argv[1] if sys.argv[1:] else "pictures.npy"))
    for shares in model(((pictures / 255 - nets.MEAN) / nets.STD).permute(0, 3, 1, 2)).softmax(1):
        print("Best:", names[shares.argmax()], shares.topk(2).values)
"""
CLASSIFY_ONNX = """
    import sys, time, numpy as np, onnxruntime
    session, names = onnxruntime.InferenceSession("net.onnx"), ["ant", "bee", "cat", "dog", "eel", "fox"]
    def run(x): return session.run(None, {session.get_inputs()[0].name: x})[0]
    def prepare(p): return ((p / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1).astype("f")
    def finish(y): return np.exp(y) / np.exp(y).sum(1, keepdims=True)
    for picture in np.load(sys.argv[1] if sys.argv[1:] else "pictures.npy"):
        shares = finish(run(prepare(picture)[None]))[0]
        print(f"label {names[shares.argmax()]}, top-2 shares", np.sort(shares)[::-1][:2])
"""
TRANSLATE = """
    import torch, nets
    encoder, decoder, ids = nets.Encoder(), nets.Decoder(), torch.tensor([[2, 7, 9, 3, 0, 0]])
    state, tokens = encoder(ids, (ids > 0).long(), torch.tensor([[0, 0, 1, 1, 0, 0]])), [1]
    for _ in range(5):
        logits, state = decoder(torch.tensor(tokens[-1:]), state)
        tokens.append(int(logits.argmax()))
    print(torch.tensor(tokens))
"""
TRANSLATE_ONNX = """
    import numpy as np, onnxruntime as ort
    encoder, decoder = ort.InferenceSession("reordered.onnx"), ort.InferenceSession("files/decoder.onnx")
    ids, kinds = np.int32([[2, 7, 9, 3, 0, 0]]), np.int32([[0, 0, 1, 1, 0, 0]])
    (state,), tokens = encoder.run(["summary"], {"a": ids, "b": np.int32(ids > 0), "c": kinds}), [1]
    for _ in range(5):
        logits, state = decoder.run(None, {"state": state, "token": tokens[-1:]})
        tokens.append(int(logits.argmax()))
    print("tokens:", tokens)
"""
TAG = """
    import torch, nets
    ids = torch.tensor([[2, 7, 9, 8, 3], [2, 5, 6, 3, 0]])
    print(nets.Tagger()(ids, (ids > 0).long(), ids * 0)[0][:, 0, 0])
"""
TAG_ONNX = """
    import numpy as np, onnxruntime
    for ids in map(np.int64, ([[2, 7, 9, 8, 3]], [[2, 5, 6, 3]])):
        feeds = {"ids": ids, "mask": np.int64(ids > 0), "kinds": ids * 0}
        print(onnxruntime.InferenceSession("tagger.onnx").run(None, feeds)[0][0, 0, 0])
"""
WHOLE = {"net.onnx": "whole.onnx", "finish(run(prepare(picture)[None]))": "run(picture[None])"}
TIMED = {
    "for picture": "run(np.zeros((1, 3, 16, 16), 'f')); start = time.time()\nfor picture",
    "[:2])": "[:2])\nprint(f'{time.time() - start:.2f}')",
}
BGR = {"(p / 255": "(p[..., ::-1] / 255"}


@pytest.fixture(scope="module")
def programs(new_project, python_of):
    project = new_project()
    for name, text in {"nets": NETS, "exports": EXPORTS, "classify": CLASSIFY, "translate": TRANSLATE}.items():
        project.write(f"{name}.py", text)
    project.write("tag.py", TAG)
    python_of("1.12", "exports.py", cwd=project.folder)
    for name in ("classify", "translate", "tag"):
        assert project.harness("record", f"{name}.py", "--out", name, *OLD).code == 0
    return project


def changed(project, text, changes, name="other.py"):
    text = textwrap.dedent(text)
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return project.write(name, text).name


@pytest.mark.parametrize(
    ("changes", "status", "said", "unsaid"),
    [
        (TIMED, "pass", [], []),
        (WHOLE, "pass", [], []),
        (BGR, "mismatch", ["before the graph", "channels are reversed", "the graph is right"], ["normalis"]),
        (
            {**WHOLE, "picture[None]": "picture[None, :, :, ::-1]"},
            "mismatch",
            ["reversed", "is right"],
            ["layout", "255"],
        ),
        ({"p / 255": "p", "net.onnx": "spoilt.onnx"}, "mismatch", ["not divided by 255", "is also wrong"], []),
        ({"net.onnx": "spoilt.onnx"}, "mismatch", ["first part in the graph", "output 'scores'"], ["test_data_set"]),
        ({**WHOLE, "whole.onnx": "spoilt_whole.onnx"}, "mismatch", ["first part in the graph"], []),
        ({"sum(1,": "sum(0,"}, "mismatch", ["after the graph", "[1. 1.]"], []),
        ({"argmax()]": "argmax() - 1]"}, "mismatch", ["after the graph"], []),
        ({'"pictures.npy"):': '"pictures.npy")[:2]:'}, "inconclusive", ["row 3 of call 1", "has no partner"], []),
    ],
)
def test_a_classifiers_two_programs_are_told_where_they_part(programs, changes, status, said, unsaid):
    done = programs.harness("compare", "classify", changed(programs, CLASSIFY_ONNX, changes))
    cell = done.cell()
    assert (cell["status"], done.code) == (status, int(status != "pass")), done.out
    assert all(text in cell["detail"] for text in said), cell["detail"]
    assert not any(text in cell["detail"] for text in unsaid), cell["detail"]


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({}, "pass", ""),
        ({'"b": np.int32(ids > 0), "c": kinds': '"c": np.int32(ids > 0), "b": kinds'}, "mismatch", "is swapped with"),
        (
            {"files/decoder": "spoilt_decoder"},
            "mismatch",
            "in the graph, at call 2 (spoilt_decoder.onnx, at other.py:7)",
        ),
        ({"2, 7, 9, 3, 0, 0": "7, 9, 0, 0, 0, 0"}, "mismatch", "lacks the tokens [2] at the start and [3] at the end"),
        ({'print("tokens:", tokens)': ""}, "inconclusive", "--waive printed"),
    ],
)
def test_so_are_those_of_a_decoding_loop(programs, changes, status, said):
    done = programs.harness("compare", "translate", changed(programs, TRANSLATE_ONNX, changes))
    assert done.cell()["status"] == status, done.out
    assert said in done.cell()["detail"]


def test_a_padded_batch_pairs_with_single_calls_of_other_lengths(programs):
    assert programs.harness("compare", "tag", changed(programs, TAG_ONNX, {})).code == 0
    detail = programs.harness("compare", "tag", changed(programs, TAG_ONNX, {"[2, ": "[", ", 3]": "]"})).cell()[
        "detail"
    ]
    assert "lacks the tokens [2] at the start and [3] at the end" in detail
    assert "the graph is right" in detail


def test_two_scripts_get_the_arguments_in_either_order_and_the_command_is_kept(programs):
    shutil.copy(programs.folder / "pictures.npy", programs.folder / "my pictures.npy")
    other = changed(programs, CLASSIFY_ONNX, {'if sys.argv[1:] else "pictures.npy"': ""})
    done = programs.harness("compare", other, "classify.py", *OLD, "--module", "model", "--", "my pictures.npy")
    assert (done.code, done.cell()["file"]) == (0, "classify.py"), done.out + done.err
    assert "6 numbers and 3 words were compared" in done.out
    results = load(done.folder / PLAIN)
    words = shlex.split(rerun_in(results, results.cells[0]))
    assert words[-4:] == ["--", other, "classify.py", "my pictures.npy"]
    assert {"--module=model", "--torch=1.12.0"} <= set(words)


def test_calls_that_were_not_recorded_keep_a_pair_from_passing(programs):
    done = programs.harness("compare", "translate", changed(programs, TRANSLATE_ONNX, {}), "--max-calls", 2)
    assert done.cell()["status"] == "inconclusive"
    assert "leaves out 3 of the 5 calls of decoder" in done.cell()["detail"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("import onnxruntime", "calls no torch module or ONNX Runtime session"),
        ("import onnxruntime\n1 / 0", "ZeroDivision"),
    ],
)
def test_a_script_that_calls_nothing_or_fails_is_an_error(programs, text, said):
    done = programs.harness("compare", "classify", programs.write("idle.py", text))
    assert done.code == 2
    assert said in done.err


def test_a_recording_is_replayed_on_a_file_or_on_a_folder_of_them(programs):
    with programs.entered():
        assert harness.compare("classify", "net.onnx")
        assert [cell.status.value for cell in harness.compare("spoilt_decoder.onnx", "translate").cells] == ["mismatch"]
        verdict = harness.compare("translate", "files")
        assert verdict
        assert [cell.onnx for cell in verdict.cells] == ["files/decoder.onnx", "files/encoder.onnx"]
        with pytest.raises(harness.HarnessError, match="none of encoder and decoder fits"):
            harness.compare("translate", "net.onnx")
        with pytest.raises(harness.HarnessError, match=r"lacks model\.onnx"):
            harness.compare("classify", "files")


def test_a_recording_gives_inputs_from_the_piece_that_fits(programs):
    done = programs.harness("compare", "files/decoder.onnx", "spoilt_decoder.onnx", "--inputs", "translate")
    assert (done.cell()["status"], done.cell()["data"]["count"]) == ("mismatch", 5)
    assert programs.harness("compare", "net.onnx", "net.onnx", "--inputs", "classify").code == 0
    done = programs.harness("compare", "net.onnx", "net.onnx", "--inputs", "translate")
    assert done.code == 2
    assert "Give one of its folders: encoder, decoder" in done.err


def test_the_index_lists_each_modules_calls(programs):
    index = json.loads((programs.folder / "translate/recording.json").read_text())
    pieces = [(piece["folder"], piece["inputs"], piece["recorded"]) for piece in index["pieces"]]
    assert pieces == [("encoder", ["ids", "mask", "kinds"], [0]), ("decoder", ["token", "state"], [1, 2, 3, 4, 5])]
    assert (programs.folder / "translate/decoder/test_data_set_4/output_1.pb").is_file()


def test_sessions_are_recorded_up_to_the_limits_and_an_earlier_recording_is_replaced(programs):
    script = changed(programs, TRANSLATE_ONNX, {})
    assert programs.harness("record", script, "--out", "sessions").code == 0
    assert programs.harness("compare", "translate", "sessions").cell()["status"] == "pass"
    done = programs.harness("record", script, "--out", "sessions", "--max-calls", 2, "--module", "decoder.onnx")
    assert "Left out: 3 of the 5 calls of decoder" in done.out
    assert "Left out: reordered.onnx, as --module does not name it" in done.out
    held = sorted(path.name for path in (programs.folder / "sessions").glob("*/*"))
    assert held == ["test_data_set_0", "test_data_set_1"]
    done = programs.harness("record", script, "--out", "sessions", "--max-size", "0.01K")
    assert (done.code, "no call of other.py could be recorded" in done.err) == (2, True)
    assert (programs.folder / "sessions/decoder/test_data_set_1").is_dir()


def test_a_destination_that_holds_the_users_files_is_refused(programs):
    shutil.copytree(programs.folder / "classify", programs.folder / "kept")
    notes = programs.write("kept/model/notes.txt", "mine")
    for folder in ("kept", "files"):
        done = programs.harness("record", "classify.py", "--out", folder)
        assert (done.code, "which no recording does" in done.err) == (2, True)
    assert notes.read_text() == "mine"


@pytest.mark.pretrained
def test_a_timm_classifiers_script_that_forgets_to_swap_the_channels_is_told_so(project):
    flags = ("--torch", "latest", "--with", "transformers==5.27.1,timm==1.0.32,torchvision==0.29.2")
    first = """
        import numpy as np, timm, torch
        from PIL import Image
        model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        picture = Image.merge("RGB", [Image.effect_mandelbrot((224, 224), (-2, -1, 1, 1), 9 * n) for n in (1, 3, 9)])
        np.save("bgr.npy", np.array(picture)[..., ::-1])  # as OpenCV reads it
        mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
        x = ((torch.tensor(np.array(picture)) / 255 - mean) / std).permute(2, 0, 1)[None]
        print(model(x).softmax(1).topk(3))
    """
    second = """
        import numpy as np, onnxruntime
        picture = np.load("bgr.npy")[..., ::-1]
        x = ((picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)[None]
        (logits,) = onnxruntime.InferenceSession("resnet.onnx").run(None, {"input": x.astype("float32")})[0]
        shares = np.exp(logits) / np.exp(logits).sum()
        print("shares", np.sort(shares)[::-1][:3], "classes", np.argsort(-shares)[:3])
    """
    project.write("with_torch.py", first)
    export = 'torch.onnx.export(model, x, "resnet.onnx", input_names=["input"], dynamo=False)'
    python = ensure(named_spec("latest", flags[3].split(","))[0]).python
    subprocess.run([python, "-c", textwrap.dedent(first) + export], cwd=project.folder, check=True)
    done = project.harness("compare", "with_torch.py", changed(project, second, {}), *flags)
    assert done.code == 0, done.out + done.err
    done = project.harness("compare", "with_torch.py", changed(project, second, {"[..., ::-1]": ""}), *flags)
    assert done.code == 1
    assert "its channels are reversed, as with BGR for RGB. With that put right" in done.cell()["detail"]
