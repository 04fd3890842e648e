"""Input past a stated limit is refused, and large input within it costs no more than its size."""

import itertools
import lzma

import pytest

import harness
from harness.errors import UsageError
from harness.files import read_toml
from harness.results import storage
from harness.results.gaps import gaps
from harness.results.records import Shard
from tests.results.invented import cell, results

FLAGS = ("--cases", "m.py", "--torch", "1.12", "--export-type", "ONNX", "--runtime", "ort")
DEEP = 200_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.json.xz", lzma.compress(bytes(1 << 22), preset=0) * 250, "more than the limit of 1,000 times"),
        ("results.json", b'{"other":' + b"[" * DEEP + b"]" * DEEP + b"}", "nested too deeply"),
    ],
    ids=["bomb", "deep"],
)
def test_absurd_results_are_refused(project, name, content, message):
    (project.folder / name).write_bytes(content)
    done = project.harness("report", name)
    assert (done.code, message in done.err, "Traceback" in done.err) == (2, True, False), done.err


def test_oversized_results_are_refused(tmp_path):
    with (tmp_path / "results.json").open("wb") as stream:
        stream.truncate(storage.LARGEST + 1)
    with pytest.raises(UsageError, match="limit of 512 MB"):
        storage.load(tmp_path / "results.json")


def test_a_vast_number_of_missing_shards_is_counted():
    lines = gaps(results(cell(), shards=(Shard("abc", 1, 10**12),)))
    assert (len(lines), lines[-1]) == (101, f"{10**12 - 101} more of {10**12} shards are missing (selection abc)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = " + "[" * DEEP + "]" * DEEP, "nested too deeply|nested more than"),
        ("a = " + "{b=" * DEEP + "1" + "}" * DEEP, "nested too deeply|nested more than"),
        ("a" + ".b . 'c'.\"d\"" * DEEP + " = 1", "more parts than the limit of 100"),
        ("#" * (5 << 20), "limit of 4 MB"),
    ],
    ids=["arrays", "tables", "key", "size"],
)
def test_absurd_toml_is_refused(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_toml(tmp_path / "a.toml", dict)


@pytest.mark.parametrize(
    "params",
    [dict.fromkeys("abcdefghijklmnopqrstuvwxyz", range(10)), {"a": range(10**30)}, itertools.repeat({"a": 1})],
    ids=["product", "range", "endless"],
)
def test_too_many_parameter_sets_are_refused(params):
    with pytest.raises(ValueError, match="limit of 20,000"):
        harness.case(params)


def test_combinations_come_in_the_order_of_a_product():
    params = {"a": [1, 2], "b": ["x", "y", "z"], "c": [None, 0]}
    variants = harness.case(params)(lambda: None).harness_marks.variants
    assert [list(variant.items()) for variant in variants] == [
        list(zip(params, row, strict=True)) for row in itertools.product(*params.values())
    ]


def test_a_file_with_too_many_cases_is_refused(project):
    functions = [f"@harness.case(dict(a=range(20_000)))\ndef f{number}(a): pass\n" for number in range(3)]
    project.write("m.py", "import harness\n" + "".join(functions))
    done = project.harness("run", *FLAGS)
    assert (done.code, "60,000 cases, and the limit for one file is 20,000" in done.err) == (2, True), done.err


def test_listing_parses_a_file_once_and_finds_each_classs_source(project):
    counting = "import ast, torch\nstock, parses = ast.parse, []\n"
    counting += "def parse(*given, **more):\n    parses.append(1)\n    assert len(parses) < 9\n"
    counting += "    return stock(*given, **more)\nast.parse = parse\n"
    classes = [
        f"@(lambda kind: kind)\nclass Net{number}(torch.nn.ReLU):\n    size = {number}\n" for number in range(2000)
    ]
    functions = [f"def net_{number}_():\n    return Net{number}(), torch.ones(2)\n" for number in range(2000)]
    project.write("m.py", counting + "".join(classes + functions))
    done = project.harness("run", "net_1234_", *FLAGS)
    assert done.cell()["status"] == "pass"
    assert done.results["cases"]["m.py:net_1234_"]["source"] == f"{classes[1234]}\n\n{functions[1234]}"
