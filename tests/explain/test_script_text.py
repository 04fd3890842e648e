"""Data and users' text in scripts, and in the text to file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from harness.diagnose.repro import literals
from harness.diagnose.repro.markdown import Filing, issue_text
from harness.diagnose.repro.script import Script
from harness.facts import STRING, Feed
from harness.graphs import feeding
from harness.judge.finding import Finding, Kind

DTYPES = st.sampled_from(["bool", "uint8", "int64", "float16", "float32", "float64", "complex64"])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "tensor"

    def save(array):
        path.write_bytes(array.tobytes())
        return Feed(array.dtype.name, array.shape, str(path))

    return save


@given(arrays(DTYPES, array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=12)))
def test_a_literal_gives_back_the_tensor(saved, array):
    text, space = literals.of_numpy(saved(array)), {}
    exec(f"{literals.preamble(text)}value = {text}", space)
    np.testing.assert_array_equal(space["value"], array, strict=True)


def test_a_huge_tensor_is_refused(saved):
    with pytest.raises(literals.TooLargeError):
        literals.of_numpy(saved(np.zeros(literals.MOST_BYTES + 1, np.uint8)))


def test_users_text_cannot_leave_its_block_or_style_the_title():
    script = Script(body="", finding=Finding(Kind.EXPORTER_RAISES), exporter="dynamo", runtime=None, expected="a graph")
    issue = issue_text(script, Filing(stem="s"), "# ````\n", "<b>*bad*</b>\n```\n# not a heading", [])
    assert issue.splitlines()[0].endswith(r"\<b\>\*bad\*\</b\>")
    assert "`````python\n# ````\n`````" in issue
    assert "````text\n<b>*bad*</b>\n```\n# not a heading\n````" in issue


def test_strings_are_written_as_a_runtime_takes_them(tmp_path):
    words = np.array([["a", "it's"], ["", "Grüße"]])
    written = eval(literals.of_numpy(feeding.saved(words, tmp_path, STRING)))
    assert (written.dtype, written.tolist()) == (object, words.tolist())
