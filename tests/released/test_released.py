"""What users made with the release 7f8caeb keeps working. make.py says how the files beside this one were made."""

import configparser
import json
import lzma
import re
import runpy
import shutil

import jsonschema
import msgspec
import pytest

from harness.bisect.search import Bisection
from tests.released import observe
from tests.released.observe import RECORDED, lost, recorded

INTERFACE = recorded("interface.json")
IDENTITY = ("file", "case", "torch", "variant", "exporter", "export_type", "runtime", "opset_requested")
OUTCOME = ("opset", "status", "mode", "stage", "cause", "known")


@pytest.fixture
def user(project):
    shutil.copytree(observe.HERE / "project", project.folder, dirs_exist_ok=True)
    return project


def by_cell(results):
    return {**results, "cells": {str([cell[key] for key in IDENTITY]): cell for cell in results["cells"]}}


def test_a_loss_is_noticed_and_an_addition_is_none():
    old = {"kept": [{"a": 1}], "changed": [1], "shortened": [1, 2], "dropped": None}
    assert lost(old, {"kept": [{"a": 1, "b": 2}], "changed": [2], "shortened": [1], "added": 0}) == [
        "/dropped is gone",
        "/changed/0 was 1, and is 2",
        "/shortened was [1, 2], and is [1]",
    ]


def test_every_command_takes_its_arguments_and_flags():
    assert lost(INTERFACE["commands"], observe.commands()) == []


def test_the_public_names_take_their_arguments():
    assert lost(INTERFACE["python"], observe.python_names()) == []


@pytest.mark.parametrize("name", INTERFACE["settings"])
def test_every_key_of_tool_harness_means_what_it_did(name):
    assert lost(INTERFACE["settings"][name], observe.settings(name)) == []


def test_pytest_has_its_options_and_test_ids(project, pytestconfig):
    assert lost(INTERFACE["pytest options"], observe.pytest_options(pytestconfig.rootpath)) == []
    with project.entered():
        assert set(recorded("pytest_ids.json")) <= set(observe.pytest_ids(pytestconfig.rootpath))


def test_tox_has_its_environments(pytestconfig):
    tox = configparser.ConfigParser(interpolation=None)
    tox.read(pytestconfig.rootpath / "tox.ini")
    sections = re.findall(r"testenv:(\w*)\{?([\w,]*)", " ".join(tox))
    names = {start + end for start, ends in sections for end in ends.split(",")}
    assert set(recorded("tox_environments.json")) <= names


def test_a_program_learns_the_same_from_the_api(user, capsys):
    with user.entered():
        runpy.run_path("program.py")
    with_runnable_code = (RECORDED / "program.txt").read_text().replace("['index.html', ", "['code', 'index.html', ")
    assert capsys.readouterr().out == with_runnable_code


def test_a_catalogue_meets_its_expectations_and_gives_the_same_cells(user):
    done = user.harness(*observe.RUN)
    assert done.code == 0, done.out + done.err
    old, new = by_cell(recorded("results.json"))["cells"], by_cell(done.results)["cells"]
    assert lost({name: {key: cell[key] for key in OUTCOME if key in cell} for name, cell in old.items()}, new) == []
    assert [key for name, cell in old.items() for key in cell.keys() - new[name].keys() - {"warnings"}] == []
    assert lost(recorded("results.json")["cases"], done.results["cases"]) == []
    assert user.harness("diff", RECORDED / "results.json", done.folder).code == 0
    assert user.harness(*observe.RUN_ATEN).code == 0
    (user.folder / "my_cases" / "faults.toml").unlink()
    assert user.harness(*observe.RUN_ATEN).code == 1


def test_strategies_are_searched(user):
    done = user.harness(*observe.SEARCH)
    # Which draws a seed gives, and so whether one fails, depends on the release of Hypothesis.
    assert done.code in (0, 1), done.err
    assert re.search(r"faults +1\.12\.0 +4 ", done.out), done.out


@pytest.mark.parametrize("name", ["results.json", "merged/results.json.xz"])
def test_results_are_read_without_loss_and_fit_todays_schema(project, pytestconfig, name):
    content = (RECORDED / name).read_bytes()
    old = json.loads(lzma.decompress(content) if name.endswith(".xz") else content)
    done = project.harness("report", RECORDED / name)
    assert done.code == 0, done.err
    assert lost(by_cell(old), by_cell(done.results)) == []
    schema = json.loads((pytestconfig.rootpath / "docs" / "results.schema.json").read_text())
    jsonschema.Draft202012Validator(schema).validate(old)


def test_the_answer_of_bisect_is_written_as_it_was():
    old = recorded("bisect.json")
    assert lost(old, json.loads(msgspec.json.encode(msgspec.convert(old, Bisection)))) == []
