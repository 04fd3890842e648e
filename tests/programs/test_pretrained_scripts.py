"""Real models, through scripts of about ten lines that know nothing of the harness."""

import json
import urllib.request
from pathlib import Path

import pytest

HERE = Path(__file__).parent
FLAGS = ("--torch", "latest", "--with", "transformers")
VOICE = "https://huggingface.co/rhasspy/piper-voices/resolve/main/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
NUDGE = """
import sys, onnx
from onnx import numpy_helper
model = onnx.load(sys.argv[1])
weight = next(one for one in model.graph.initializer if list(one.dims) == [512, 2048])
values = numpy_helper.to_array(weight).copy()
values[:, 7] *= -1
weight.CopyFrom(numpy_helper.from_array(values, weight.name))
onnx.save(model, sys.argv[1])
"""
pytestmark = pytest.mark.pretrained


def exported(project, script, *arguments):
    done = project.harness("export", "--script", HERE / "scripts" / script, "--out", "files", *FLAGS, "--", *arguments)
    assert (done.code, "and prints the same" in done.out) == (0, True), done.out + done.err
    return done, {file["file"] for file in json.loads((project.folder / "files/program.json").read_text())["files"]}


def test_whisper_transcribes_a_spoken_sentence(project, python_of):
    for ending in ("", ".json"):
        urllib.request.urlretrieve(VOICE + ending, project.folder / f"voice.onnx{ending}")
    python_of("ort", HERE / "speak.py", project.folder / "voice.onnx", project.folder / "speech.npy")
    done, files = exported(project, "whisper_transcribe.py", "speech.npy")
    assert ("weather is very nice today" in done.err, "encoder.onnx" in files) == (True, True)


def test_t5_translates_and_a_changed_weight_is_laid_to_its_file(project, python_of):
    done, files = exported(project, "t5_translate.py")
    assert ("Das Haus ist wunderbar." in done.err, len(files)) == (True, 3)
    python_of("onnx", "-c", NUDGE, project.folder / "files/model_with_past.onnx")
    done = project.harness("compare", HERE / "scripts/t5_translate.py", "files", *FLAGS)
    assert [cell["onnx"] for cell in done.cells(status="mismatch") if "onnx" in cell] == ["files/model_with_past.onnx"]


def test_distilgpt2_continues_a_batch_that_is_padded_on_the_left(project):
    assert exported(project, "gpt2_continue.py")[1] == {"model.onnx"}
