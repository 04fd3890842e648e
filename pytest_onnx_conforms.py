"""The pytest plugin for users' own test suites. It loads nothing until a test asks for its fixture.

pytest imports it in every project, so it stands outside the package `harness`: a project may have its own module of
that name, which must neither hide this one nor be hidden by it.
"""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pytest

if TYPE_CHECKING:
    from collections.abc import Sequence

    from typing_extensions import Unpack

    from harness.api import Bindings, Export, File, Options, Target, Verdict

T = TypeVar("T")


class OnnxConforms:
    """Each method fails the test with the whole verdict, unless its command would exit with 0."""

    def __init__(self, folders: tuple[Path, ...], temporary: pytest.TempPathFactory) -> None:
        self._folders, self._temporary = folders, temporary

    def __call__(
        self, *targets: Target, onnx: File | None = None, bind: Bindings = (), **options: Unpack[Options]
    ) -> Verdict:
        """As `harness check`."""
        __tracebackhide__ = True
        from harness.api import check_near

        located = [target if callable(target) else _located(target, self._folders) for target in targets]
        return _passed(
            check_near(
                self._folders[0], located, self._with_paths(options), onnx and _located(onnx, self._folders), bind
            )
        )

    def audit(
        self, *command: File, module: str | None = None, bind: Bindings = (), **options: Unpack[Options]
    ) -> Verdict:
        __tracebackhide__ = True
        from harness.api import audit_near

        words = command if module else [*(_located(script, self._folders) for script in command[:1]), *command[1:]]
        return _passed(audit_near(self._folders[0], words, module, self._with_paths(options), bind))

    def export(
        self, target: Target, path: File | None = None, /, *, precision: str | None = None, **options: Unpack[Options]
    ) -> Export:
        __tracebackhide__ = True
        from harness.api import export_near
        from harness.errors import UsageError

        located = target if callable(target) else _located(target, self._folders)
        if (path := path or options.pop("out", None)) is None:
            raise UsageError("give the file to write")
        return _passed(export_near(self._folders[0], located, path, self._with_paths(options), precision))

    def compare(
        self,
        first: File,
        second: File,
        /,
        *arguments: File,
        bind: Bindings = (),
        module: str | Sequence[str] = (),
        **options: Unpack[Options],
    ) -> Verdict:
        __tracebackhide__ = True
        from harness.api import compare_near

        sides = [_located(side, self._folders) for side in (first, second)]
        return _passed(
            compare_near(self._folders[0], sides[0], sides[1], self._with_paths(options), bind, arguments, module)
        )

    def _with_paths(self, options: Options) -> Options:
        """Without `out`, the page, the failing inputs and the code that a failure names go to a temporary folder."""
        found = options.copy()
        found["out"] = options.get("out") or self._temporary.mktemp("onnx_conforms")
        for name in ("inputs", "metric"):
            if isinstance(given := options.get(name), str | os.PathLike):
                found[name] = _located(given, self._folders)
        return found


@pytest.fixture
def onnx_conforms(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> OnnxConforms:
    """Fail the test unless the models export, run and match eager: onnx_conforms("models.py:tiny").

    It also takes `onnx=FILE`, and has the methods `audit`, `export` and `compare`. A relative path is looked for
    beside the test, then in the project's root.
    """
    _refuse_a_namesake()
    return OnnxConforms((request.path.parent, request.config.rootpath), tmp_path_factory)


def _passed(result: T) -> T:
    __tracebackhide__ = True
    if not result:
        pytest.fail(str(result), pytrace=False)
    return result


def _refuse_a_namesake() -> None:
    found = importlib.util.find_spec("harness")
    if found and found.origin and not Path(found.origin).with_name("pytest_catalogue.py").exists():
        pytest.fail(
            f"onnx_conforms needs the package `harness` of torch-onnx-harness, and here {found.origin} has that name. "
            "Rename that module, or run the command `harness check` instead.",
            pytrace=False,
        )


def _located(target: File, folders: tuple[Path, ...]) -> str:
    text = os.fspath(target)
    file = text[: text.lower().find(".py:") + 3] if ".py:" in text.lower() else text
    return next((str(folder / text) for folder in folders if (folder / file).exists()), text)
