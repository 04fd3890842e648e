"""Find the results under the paths that a user names."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.errors import UsageError
from harness.results.merge import merge
from harness.results.records import Results
from harness.results.storage import COMPACT, PLAIN, load


def load_folders(paths: Sequence[Path], *, skip: Path | None = None) -> Results:
    """Merge all results in `paths`. The subfolder `skip`, such as an earlier merge, is not searched."""
    files = {file.resolve(): file for path in paths for file in _results_files(path, skip)}
    return merge([_load(file) for file in files.values()], [str(file) for file in files.values()])


def _load(file: Path) -> Results:
    results = load(file)
    try:
        for release in {cell.torch for cell in results.cells}.union(results.expected):
            Version(release)
    except InvalidVersion as error:
        raise UsageError(f"{file} is not a results file: {release!r} is not a torch version") from error
    for shard in results.shards:
        if not 1 <= shard.index <= shard.count:
            raise UsageError(f"{file} is not a results file: there is no shard {shard.index}/{shard.count}")
    return results


def _results_files(path: Path, skip: Path | None) -> list[Path]:
    try:
        if not path.exists():
            raise UsageError(f"{path} does not exist")
        files = list(_search(path, {skip.resolve()} if skip else set())) if path.is_dir() else [path]
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from error
    if not files:
        raise UsageError(f"{path} holds no {PLAIN} or {COMPACT}, and neither do its subfolders")
    return files


def _search(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    if here := [folder / name for name in (PLAIN, COMPACT) if (folder / name).is_file()]:
        yield max(here, key=lambda file: file.stat().st_mtime_ns)
        return
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not child.name.startswith(".") and child.resolve() not in visited:
            yield from _search(child, visited)
