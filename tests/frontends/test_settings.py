"""One declaration gives a setting its flag, its key and its keyword."""

import shutil
import subprocess
import sys

from harness.settings import FLAGS
from tests.frontends import write_options

DECLARATION = '''
    retry_limit: Annotated[int, Flag(number(0, 9, int), "N")] = 0
    """How often."""
'''
USES = """
import pathlib, harness
from harness.cli.check import command
from harness.settings import read_settings

print(next(option.help for option in command.params if "--retry-limit" in option.opts))
print(read_settings({}).retry_limit)
flags = command.make_context("check", ["m.py", "--retry-limit", "2"]).params
print(read_settings({key: flags[key] for key in flags.keys() - {"targets", "no_workarounds"}}).retry_limit)
try:
    harness.check("m.py", retry_limit=10)
except harness.HarnessError as error:
    print(error)
"""


def test_a_new_setting_takes_one_declaration(project, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "harness", project.folder / "harness")
    path = project.folder / "harness" / "settings.py"
    path.write_text(path.read_text().replace("    bulk: bool", f"{DECLARATION}    bulk: bool"))
    project.write("pyproject.toml", "[tool.harness]\nretry-limit = 1\n")
    said = subprocess.check_output([sys.executable, "-c", USES], cwd=project.folder, text=True)
    assert said.splitlines() == ["How often.", "1", "2", "retry-limit cannot be 10: it must be from 0 to 9"]


def test_type_checkers_know_every_keyword():
    assert write_options.PATH.read_text() == write_options.source(), "run: python -m tests.frontends.write_options"


def test_every_flag_has_its_help_and_its_place_in_the_manual(pytestconfig):
    assert [name for name, flag in FLAGS.items() if not str(flag.help).endswith(".")] == []
    table = (pytestconfig.rootpath / "docs" / "flags.md").read_text()
    assert [name for name in FLAGS if f"`--{name}" not in table] == []
