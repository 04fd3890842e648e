"""What a user can see of the harness that is installed. make.py records it, and the tests look at it again."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import click
import msgspec

import harness
import harness.api
import harness.cli
from harness.search import strategies
from harness.settings import read_settings

HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
RUN = ("run", "--cases", "my_cases", "--export-type", "ONNX")
RUN_ATEN = ("run", "group_norm[groups=1]", "--cases", "my_cases", "--export-type", "ONNX_ATEN", "--runtime", "ort")
SEARCH = ("search", "--cases", "my_cases", "--seed", "1", "--examples", "4", "--runtime", "ort", "-j", "1")


def recorded(name):
    return json.loads((RECORDED / name).read_text())


def lost(old, new, place=""):
    """What `old` holds and `new` does not. A dict may have gained keys, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{place}/{key} is gone" for key in old if key not in new]
        return gone + [each for key in old if key in new for each in lost(old[key], new[key], f"{place}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return lost(dict(enumerate(old)), dict(enumerate(new)), place)
    return [] if old == new else [f"{place} was {old!r}, and is {new!r}"]


def commands(command=harness.cli.harness, name="harness"):
    """For each command, its arguments by position and its flags by spelling, with what each takes."""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    found = {name: {f"argument {at}": "many" if each.nargs < 0 else "one" for at, each in enumerate(arguments, 1)}}
    for option in command.params:
        if isinstance(option, click.Option):
            takes = "nothing" if option.is_flag else "many" if option.multiple else "one"
            found[name] |= dict.fromkeys(option.opts, takes)
    for each in command.list_commands(None) if isinstance(command, click.Group) else ():
        found |= commands(command.get_command(None, each), f"{name} {each}")
    return found


def python_names():
    """The public names, with each function's parameters and each enum's values."""

    def described(value):
        if inspect.isfunction(value):
            parameters = inspect.signature(value).parameters.values()
            return {
                each.name: at if each.kind < each.KEYWORD_ONLY else each.kind.description
                for at, each in enumerate(parameters)
            }
        return {name: member.value for name, member in getattr(value, "__members__", {}).items()}

    found = {
        module.__name__: {name: described(getattr(module, name)) for name in module.__all__}
        for module in (harness, harness.api, strategies)
    }
    return {**found, "keys of Options": {name: {} for name in sorted(harness.api.Options.__optional_keys__)}}


def settings(name):
    """What a pyproject.toml sets, with its paths relative to it. If a field of Settings is renamed, undo that here."""
    folder = HERE / "settings" / name
    read = read_settings({}, near=folder)
    return json.loads(msgspec.json.encode(read, enc_hook=lambda path: str(path).removeprefix(f"{folder}/")))


def _pytest(root, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def pytest_options(root):
    section = _pytest(root, "--help").partition("the conformance catalogue:\n")[2].partition("\n\n")[0]
    return {name: "a value" if value else "nothing" for name, value in re.findall(r"(?m)^  (--[\w-]+)(=?)", section)}


def pytest_ids(root):
    flags = ("--torch", "1.12", "--tag", "founding", "--export-type", "ONNX", "--runtime", "ort")
    return [line for line in _pytest(root, "cases", "--collect-only", "-q", *flags).splitlines() if "::" in line]


def shown(page, fragment):
    """What the page shows at a link."""
    page.wait_for_selector("main:not([aria-busy])")
    page.evaluate(
        "link => { history.pushState(null, '', link); dispatchEvent(new Event('hashchange')) }", f"#{fragment}"
    )
    return {
        "cases": " ".join(dict.fromkeys(page.locator("#matrix .name").all_text_contents())),
        "rows": page.locator("#matrix tr.case").count(),
        "operators": " ".join(page.locator("#operator-list .name").all_text_contents()),
        "panel": " ".join(page.locator("#panel[open] header :is(h2, li)").all_text_contents()),
        "theme": page.evaluate("document.documentElement.style.colorScheme"),
    }
