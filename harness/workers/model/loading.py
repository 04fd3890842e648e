"""Importing a model file as Python would."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import CodeType, ModuleType

from harness.workers.process import failures, reads

_stock_get_code = importlib.machinery.SourceFileLoader.get_code


def load(path: str, search_path: list[str]) -> ModuleType:
    """Execute the file anew. Its neighbours, its package and `search_path` can be imported from it."""
    folder = os.path.dirname(path)
    failures.user_folders[:] = [folder]
    reads.start()
    importlib.machinery.SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]
    sys.argv = [path]
    sys.path += [entry for entry in search_path if entry not in sys.path]
    stem, package = os.path.splitext(os.path.basename(path))[0].replace(".", "_"), _package(folder)
    if not package.startswith("harness."):
        sys.path.insert(0, folder)
    name = f"{package}.{stem}" if package else stem
    if name in sys.modules and getattr(sys.modules[name], "__file__", None) != path:
        name += "_model_file"
    spec = importlib.util.spec_from_file_location(name, path, loader=importlib.machinery.SourceFileLoader(name, path))
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _package(folder: str) -> str:
    """The dotted name of the package that a folder is, made importable; "" if it is none."""
    root, names = folder, []
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root).isidentifier():
        root, name = os.path.split(root)
        names.append(name)
    if not names:
        return ""
    loaded = sys.modules.get(names[-1])
    if loaded is None:
        sys.path.insert(0, root)
    elif list(getattr(loaded, "__path__", ())) != [os.path.join(root, names[-1])]:
        return ""
    return ".".join(reversed(names))


def _get_code(self: importlib.machinery.SourceFileLoader, fullname: str) -> CodeType | None:
    """Bytecode is checked by size and whole seconds only, so it could hide an edit to the user's code."""
    path = self.get_filename(fullname)
    if not failures.is_users(path):
        return _stock_get_code(self, fullname)
    code: CodeType = compile(self.get_data(path), path, "exec", dont_inherit=True)
    reads.note_named_files(code)
    return code
