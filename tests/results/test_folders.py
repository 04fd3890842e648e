import os

import pytest

from harness.errors import UsageError
from harness.results.folders import load_folders
from harness.results.records import Shard
from harness.results.storage import save
from tests.results.invented import cell, results


def names(*paths, **options):
    return [each.case for each in load_folders(paths, **options).cells]


def test_results_are_found_in_subfolders_plain_or_compact(tmp_path):
    save(results(cell("a")), tmp_path / "torch111", compact=True)
    file = save(results(cell("b")), tmp_path / "artifacts" / "torch112")
    (tmp_path / "artifacts" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["a", "b"]
    assert names(file) == ["b"]
    assert names(tmp_path, skip=tmp_path / "torch111") == ["b"]


def test_a_folder_with_results_of_its_own_is_not_searched_further(tmp_path):
    save(results(cell("own")), tmp_path)
    save(results(cell("below")), tmp_path / "older")
    assert names(tmp_path) == names(tmp_path, skip=tmp_path) == ["own"]


@pytest.mark.parametrize("compact", [False, True])
def test_the_newer_of_a_plain_and_a_compact_file_is_read(tmp_path, compact):
    os.utime(save(results(cell("stale")), tmp_path, compact=not compact), (0, 0))
    save(results(cell("fresh")), tmp_path, compact=compact)
    assert names(tmp_path) == ["fresh"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is truncated"),
        (lambda text: "", "is truncated"),
        (lambda text: '{"name": "a package"}', "is not a results file"),
        (lambda text: text.replace('"schema":1', '"schema":2'), "has schema 2"),
        (lambda text: text.replace('"pass"', '"fine"'), "is not a results file.*fine"),
        (lambda text: text.replace("1.12.0", "nightly"), "'nightly' is not a torch version"),
        (lambda text: text.replace('"index":1', '"index":3'), "no shard 3/2"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, damage, message):
    save(results(cell("good")), tmp_path / "good")
    file = save(results(cell(), shards=(Shard("abc", 1, 2),)), tmp_path / "bad")
    file.write_text(damage(file.read_text()))
    with pytest.raises(UsageError, match=rf"bad.results\.json.*{message}"):
        load_folders([tmp_path])


def test_a_truncated_compact_file_is_refused(tmp_path):
    file = save(results(cell()), tmp_path, compact=True)
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(UsageError, match="is truncated"):
        load_folders([tmp_path])


def test_a_path_without_results_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"holds no results\.json"):
        load_folders([tmp_path])
    with pytest.raises(UsageError, match="typo does not exist"):
        load_folders([tmp_path / "typo"])
