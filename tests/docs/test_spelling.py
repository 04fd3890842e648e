"""The commands, flags and settings that the docs show are ones that the real command line takes."""

import ast
import configparser
import itertools
import re
import shlex

import click
import pytest
import tomli

from harness import flags
from harness.cli import COMMANDS, harness
from harness.errors import UsageError
from harness.fixes.precision.records import PRECISIONS
from harness.settings import FLAGS
from harness.sweep.cases import Wanted
from tests.docs.pages import PAGES, ROOT, session

PLACEHOLDER = re.compile(r"\b[A-Z]+\b|\$|\.\.\.")  # as in `--torch A,B`
OF_OTHER_PROGRAMS = {"--tx", "--help", "--junitxml"}
MANUAL = [page for page in PAGES if page.path.name != "CHANGELOG.md"]  # which may name what is gone
# The values that a command checks itself, and neither click nor the settings do.
OWN_VALUES = {
    "precision": PRECISIONS.index,
    "bind": flags.bindings,
    "expect": flags.releases,
    "dtype": lambda value: Wanted.read([], [value], "1"),
    "samples": lambda value: Wanted.read([], ["float32"], value),
}


def calls(line):
    """Split a line of shell into its commands, each without the folder of its program."""
    words = shlex.split(line, comments=True)
    groups = itertools.groupby(words, lambda word: word in ("&&", "||", "|", ";", ">", ">>"))
    commands = [list(group) for is_operator, group in groups if not is_operator]
    return [[command[0].rpartition("/")[2], *command[1:]] for command in commands]


def whole_lines(page):
    lines = [line for fence in page.fences("sh") for line in fence.content.replace("\\\n", "").splitlines()]
    lines += [shown.command for fence in page.fences("console") for shown in session(fence.content)]
    for fence in page.fences("yaml"):
        lines += re.findall(r"^[ -]*(?:run: )?((?:harness|tox) .*)", fence.content, re.MULTILINE)
        lines += [f"harness {words}" for words in re.findall(r"\bcommand: (.*)", fence.content)]  # of action.yml
    return lines


def mentions(page):
    """A command inside a sentence may leave out its arguments."""
    return [span for span in page.spans if span.startswith(("harness ", "tox "))]


def parse(words, *, is_whole):
    """Raise if `harness` would refuse these words. No file is opened, and nothing runs."""
    command, context = harness, click.Context(harness, help_option_names=["-h", "--help"])
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        if (command := command.get_command(context, name)) is None:
            raise click.UsageError(f"no such command: {name}")
    context = click.Context(command, parent=context)
    if not is_whole and words and words[-1].startswith("--") and words[-1] in options_with_values(command):
        words = [*words, "VALUE"]
    given, extra, _ = command.make_parser(context).parse_args(list(words))
    if extra:
        raise click.UsageError(f"unexpected arguments: {extra}")
    for parameter in command.params:
        value = given.get(parameter.name)
        values = [text for text in (value if isinstance(value, list | tuple) else [value]) if isinstance(text, str)]
        if is_whole and parameter.required and not values and "help" not in given:
            raise click.MissingParameter(param=parameter)
        for text in values:
            if is_whole or not PLACEHOLDER.search(text):
                parse_value(parameter, text, context)


def options_with_values(command):
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    return [name for option in options if not option.is_flag for name in option.opts]


def parse_value(parameter, text, context):
    if "$" in text:  # only the shell knows it
        return
    if text.startswith(("examples/", "tests/", "reports/published")) and parameter.name != "out":
        (ROOT / text.partition(":")[0]).stat()
    if not isinstance(parameter.type, click.Path):
        parameter.type.convert(text, parameter, context)
    name = max(parameter.opts, key=len).removeprefix("--")
    if isinstance(parameter, click.Option) and name in FLAGS:
        FLAGS[name].parse([text] if FLAGS[name].repeats else text)
    elif name in OWN_VALUES:
        OWN_VALUES[name](text)


def tox_environments():
    config = configparser.ConfigParser(interpolation=None)
    config.read(ROOT / "tox.ini")
    names = set()
    for section in config.sections():
        if match := re.fullmatch(r"testenv:(\w*)(?:\{(.*)\})?", section):
            names.update(match[1] + ending for ending in (match[2] or "").split(","))
    return names


def faults(lines, *, is_whole):
    found = []
    for line in lines:
        for program, *words in calls(line):
            try:
                if program == "harness":
                    parse(words, is_whole=is_whole)
                if program == "tox" and "-e" in words[:-1]:
                    names = set(words[words.index("-e") + 1].split(","))
                    if lacking := names - tox_environments():
                        raise UsageError(f"tox.ini lacks {lacking}")
            except (click.UsageError, UsageError, ValueError, TypeError, OSError) as error:
                found.append(f"{line}: {error}")
    return found


@pytest.mark.parametrize("page", MANUAL, ids=str)
def test_every_command_parses(page):
    assert faults(whole_lines(page), is_whole=True) + faults(mentions(page), is_whole=False) == []


def test_every_example_gives_a_command_that_parses():
    docstrings = [ast.get_docstring(ast.parse(path.read_text("utf-8"))) for path in ROOT.glob("examples/*.py")]
    lines = [line for docstring in docstrings for line in re.findall(r"\bharness \w+ examples/.*", docstring)]
    assert lines
    assert faults(lines, is_whole=True) == []


@pytest.mark.parametrize(
    "line",
    [
        "harness chekc model.py",
        "harness env purge",
        "harness check model.py --runtimes ort",
        "harness check model.py --runtime onnxruntime",
        "harness check model.py --probes many",
        "harness check examples/gone.py",
        "harness check",
        "harness audit export.py --exporter dynamo",
        "harness export model.py",
        "harness export model.py --out model.onnx --precision int4",
        "harness bisect model.py --package numpy --from 1 --to 2",
        "harness sweep --dtype float",
        "harness diff one two three",
        "cd here && .venv/bin/tox -e lint,torch99",
    ],
)
def test_a_wrong_command_is_noticed(line):
    assert len(faults([line], is_whole=True)) == 1


def test_every_flag_that_a_sentence_names_exists():
    context = click.Context(harness)
    commands = [harness, *(harness.get_command(context, name) for name in COMMANDS)]
    commands += [inner for command in commands for inner in getattr(command, "commands", {}).values()]
    known = {name for command in commands for parameter in command.params for name in parameter.opts}
    spans = [(str(page), span) for page in MANUAL for span in page.spans if span.startswith("--")]
    named = {(page, flag) for page, span in spans for flag in re.findall(r"(?<!\S)--\w[\w-]*", span)}
    assert named
    assert {(page, flag) for page, flag in named if flag not in known | OF_OTHER_PROGRAMS} == set()


def test_every_setting_that_is_shown_is_taken():
    documents = [tomli.loads(fence.content) for page in MANUAL for fence in page.fences("toml")]
    settings = [item for document in documents for item in document.get("tool", {}).get("harness", {}).items()]
    assert settings
    for key, value in settings:
        FLAGS[key.replace("_", "-")].parse(value)


def test_contributing_lists_every_tox_environment():
    (contributing,) = (page for page in PAGES if page.path.name == "CONTRIBUTING.md")
    named = {span.removeprefix("tox -e ") for span in contributing.spans}
    assert {name for name in tox_environments() if not re.fullmatch(r"torch\d+", name)} - named == set()
