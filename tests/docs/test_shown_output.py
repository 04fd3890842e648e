"""The tutorial and the README's examples run, and print what stands under them."""

import re
import shlex
import shutil

import pytest

from tests.docs.pages import ROOT, Page, session

README, TUTORIAL = Page(ROOT / "README.md"), Page(ROOT / "docs" / "tutorial.md")
NEEDS_A_DOWNLOAD = "--with transformers"


def shows(shown, printed):
    """Whether the page's text is what was printed. `...` stands for any text, and a page may break long lines."""
    parts = [re.escape("".join(part.split())) for part in shown.split("...")]
    return bool(re.fullmatch(".*".join(parts), "".join(printed.split())))


def replay(project, commands):
    """Run a console block. A command must exit with 0, unless an `echo $?` after it shows another status."""
    for shown, following in zip(commands, [*commands[1:], None], strict=True):
        if shown.command == "echo $?":
            continue
        program, *arguments = shlex.split(shown.command)
        assert program == "harness"
        done = project.harness(*arguments)
        status = int(following.output) if following and following.command == "echo $?" else 0
        assert done.code == status, f"{shown.command}\n{done.out}\n{done.err}"
        assert shows(shown.output, done.out), f"{shown.command} now prints:\n{done.out}"


def patched(text, diff):
    lines = diff.splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert text.count(before) == 1
    return text.replace(before, after)


def readme_blocks(*, downloading):
    blocks = [fence.content for fence in README.fences("console") if (NEEDS_A_DOWNLOAD in fence.content) == downloading]
    assert blocks
    return [session(block) for block in blocks]


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("a  pass\nb  mismatch\n", True),
        ("a\n  pass\n...\n", True),
        ("...\nb ...match\n", True),
        ("a  pass\n", False),
        ("b  mismatch\n...\na  pass\n", False),
        ("...\nb  pass\n", False),
    ],
)
def test_shown_output_is_held_to_the_printed(shown, is_right):
    assert shows(shown, "a pass\nb mismatch\n") is is_right


@pytest.mark.parametrize(("page", "file"), [(README, "tiny.py"), (TUTORIAL, "tutorial/model.py")], ids=str)
def test_the_model_on_the_page_is_the_one_in_the_examples(page, file):
    assert (ROOT / "examples" / file).read_text(encoding="utf-8").endswith(page.fences("python")[0].content)


@pytest.mark.slow
def test_the_tutorial_can_be_followed(project):
    model = project.write("model.py", TUTORIAL.fences("python")[0].content)
    project.write("pyproject.toml", TUTORIAL.fences("toml")[0].content)
    for fence in TUTORIAL.fences("console", "diff"):
        if fence.info == "diff":
            model.write_text(patched(model.read_text(encoding="utf-8"), fence.content), encoding="utf-8")
        else:
            replay(project, session(fence.content))
    assert (project.folder / "detector.onnx").is_file()


def test_the_readmes_small_example_prints_what_it_shows(project):
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    for commands in readme_blocks(downloading=False):
        replay(project, commands)


@pytest.mark.pretrained
def test_the_readmes_real_model_prints_what_it_shows(project):
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    for commands in readme_blocks(downloading=True):
        replay(project, commands)
    assert list(project.folder.glob("*.onnx"))


@pytest.mark.history
@pytest.mark.parametrize("name", ["explain.md", "sweep.md", "workarounds.md"])
def test_a_pages_first_example_prints_what_it_shows(project, name):
    """These need no file of the reader's, and some need more environments than the usual tests have."""
    for folder in ("examples", "tests/models"):
        shutil.copytree(ROOT / folder, project.folder / folder)
    replay(project, session(Page(ROOT / "docs" / name).fences("console")[0].content))
