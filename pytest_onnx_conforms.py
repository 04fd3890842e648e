"""The pytest plugin for users' own test suites. It loads nothing until a test asks for its fixture.

pytest imports it in every project, so it stands outside the package `harness`: a project may have its own module of
that name, which must neither hide this one nor be hidden by it.
"""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import pytest

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from harness.api import Options, Target, Verdict


class OnnxConforms(Protocol):
    def __call__(self, *targets: Target, **options: Unpack[Options]) -> Verdict: ...


@pytest.fixture
def onnx_conforms(request: pytest.FixtureRequest) -> OnnxConforms:
    """Fail the test unless the models export, run and match eager: onnx_conforms("models.py:tiny").

    A relative path is looked for beside the test, then in the project's root.
    """
    _refuse_a_namesake()
    from harness.api import check_near

    folders = (request.path.parent, request.config.rootpath)

    def conforms(*targets: Target, **options: Unpack[Options]) -> Verdict:
        __tracebackhide__ = True
        verdict = check_near(folders[0], [_located(target, folders) for target in targets], options)
        if not verdict:
            pytest.fail(str(verdict), pytrace=False)
        return verdict

    return conforms


def _refuse_a_namesake() -> None:
    found = importlib.util.find_spec("harness")
    if found and found.origin and not Path(found.origin).with_name("pytest_catalogue.py").exists():
        pytest.fail(
            f"onnx_conforms needs the package `harness` of torch-onnx-harness, and here {found.origin} has that name. "
            "Rename that module, or run the command `harness check` instead.",
            pytrace=False,
        )


def _located(target: Target, folders: tuple[Path, ...]) -> Target:
    if callable(target):
        return target
    text = os.fspath(target)
    file = text[: text.lower().find(".py:") + 3] if ".py:" in text.lower() else text
    return next((str(folder / text) for folder in folders if (folder / file).is_file()), text)
