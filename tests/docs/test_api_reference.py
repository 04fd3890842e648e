"""docs/api.md holds every public name, with the signature that the code gives it."""

import ast
import inspect
import re

import pytest

import harness
from harness.options import Options
from pytest_onnx_conforms import OnnxConforms
from tests.docs.pages import ROOT, Page

PAGE = Page(ROOT / "docs" / "api.md")
PUBLIC = {name: getattr(harness, name) for name in harness.__all__}


def section(title, page=PAGE):
    (text,) = re.findall(rf"^#+ `?{re.escape(title)}`?\n(.*?)(?=^#+ |\Z)", page.text, re.MULTILINE | re.DOTALL)
    return text


def first_column(title, page=PAGE):
    cells = re.findall(r"^\| (`.*?) \|", section(title, page), re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def public_members(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def spelt(name, function):
    """Return the signature as the page writes it: with its defaults, and without types or `self`."""
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    plain = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    return f"{name}{plain}"


def test_every_public_name_has_a_heading():
    headings = re.findall(r"^### `(?:harness\.)?(\w+)`$", PAGE.text, re.MULTILINE)
    assert sorted(headings) == sorted(PUBLIC)


def test_the_signatures_are_those_of_the_code():
    real = {spelt(f"harness.{name}", value) for name, value in PUBLIC.items() if inspect.isfunction(value)}
    real.add(spelt("onnx_conforms", OnnxConforms.__call__))
    real |= {spelt(f"onnx_conforms.{name}", getattr(OnnxConforms, name)) for name in public_members(OnnxConforms)}
    joined = [re.sub(r"\n +", " ", fence.content) for fence in PAGE.fences("text")]
    assert {line for text in joined for line in text.splitlines()} == real


def test_the_options_are_those_of_the_code():
    assert first_column("Options") == set(Options.__annotations__)


@pytest.mark.parametrize("name", ["Verdict", "Export"])
def test_every_attribute_of_a_result_is_described(name):
    assert first_column(name) == public_members(PUBLIC[name])


def test_every_argument_of_the_mark_is_described():
    assert first_column("harness.case") == set(inspect.signature(harness.case).parameters)


def test_the_attributes_of_a_cell_exist_and_each_field_is_described():
    assert first_column("Cell") <= public_members(harness.Cell)
    assert set(harness.Cell.__struct_fields__) == first_column("A cell", Page(ROOT / "docs" / "results.md"))


@pytest.mark.parametrize("name", ["Status", "Mode"])
def test_every_member_of_an_enum_is_listed(name):
    assert set(re.findall(r"`([A-Z_]+)`", section(name))) == set(PUBLIC[name].__members__)


def test_the_examples_call_the_api_with_arguments_that_it_takes():
    nodes = [node for fence in PAGE.fences("python") for node in ast.walk(ast.parse(fence.content))]
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    checked = 0
    for call in calls:
        owner, _, name = ast.unparse(call.func).partition(".")
        if owner in ("harness", "onnx_conforms"):
            function = PUBLIC[name] if owner == "harness" else getattr(OnnxConforms((), None), name or "__call__")
            bound = inspect.signature(function).bind(*call.args, **{keyword.arg: None for keyword in call.keywords})
            assert set(bound.arguments.get("options", ())) <= set(Options.__annotations__)
            checked += 1
    assert checked
