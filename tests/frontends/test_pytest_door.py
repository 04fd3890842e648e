"""The catalogue through pytest, spread by xdist or by shards."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parent.parent.parent
FLAGS = ("--tag", "quick", "--torch", "1.12", "--export-type", "ONNX,ONNX_ATEN", "--runtime", "ort")


def evidence(folder):
    results = json.loads((folder / "results.json").read_text())
    assert results["cells"]
    return [{**cell, "cached": None} for cell in results["cells"]], results["cases"], results["environments"]


def run_pytest(project, *arguments, root=ROOT):
    command = [sys.executable, "-m", "pytest", "-o", f"cache_dir={project.folder / 'cache'}", *map(str, arguments)]
    return subprocess.run(command, cwd=root, env=project.environ, capture_output=True, text=True)


@pytest.fixture(scope="module")
def whole(new_project):
    return new_project().harness("run", *FLAGS)


def test_three_shards_merge_into_the_whole(project, whole):
    for index in (1, 2, 3):
        assert project.harness("run", *FLAGS, "--shard", f"{index}/3", "--out", f"shard{index}").code == 0
    merged = project.launch("report", "shard1", "shard2", "shard3", "--out", "merged")
    assert evidence(merged.folder) == evidence(whole.folder)
    assert "shard" in project.harness("report", "shard1", "shard3", "--out", "partial").err


def test_an_empty_shard_is_no_error(project):
    codes = {project.harness("run", "maxpool_net", *FLAGS, "--shard", f"{index}/2").code for index in (1, 2)}
    assert codes == {0}


@pytest.mark.slow
def test_workers_that_share_nothing_give_one_whole_result(project, new_project, whole):
    homes = [new_project(own_store=True).environ["HARNESS_HOME"] for _ in range(2)]
    workers = [word for home in homes for word in ("--tx", f"popen//env:HARNESS_HOME={home}")]
    out, junit = project.folder / "out", project.folder / "junit.xml"
    done = run_pytest(project, "cases", *FLAGS, *workers, "--out", out, "--junitxml", junit)
    assert done.returncode == 0, done.stdout
    assert all(list(Path(home).glob("store/entries/*")) for home in homes)
    assert evidence(out) == evidence(whole.folder)
    assert (out / "index.html").exists()
    names = [case.get("name") for case in ElementTree.parse(junit).iter("testcase")]
    assert len(names) == len(whole.cells())
    assert "1.12.0-torchscript-ONNX_ATEN-default-ort" in names
    assert not [name for name in names if "]" in name]


def test_a_surprise_fails_and_lf_and_updating_work(project):
    root = project.folder / "checkout"
    for name in ("harness", "cases"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, root)
    wrong = '[[known]]\nstatus = "crash"\nreason = "Untrue."\nwhere = [{ export_type = ["ONNX"], runtime = ["ort"] }]\n'
    (root / "cases" / "max_pool.toml").write_text(wrong)
    select = ("cases/max_pool.py", *FLAGS, "-k", "maxpool_net")
    failed = run_pytest(project, *select, root=root)
    assert failed.returncode == 1
    assert "unexpected pass: crash was expected" in failed.stdout
    assert "rerun: harness run maxpool_net --torch 1.12.0" in failed.stdout
    assert "1 cell:" in run_pytest(project, *select, "--lf", root=root).stdout
    assert "Rewrote" in run_pytest(project, *select, "--update-expectations", root=root).stdout
    assert run_pytest(project, *select, root=root).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "code"), [(["--torch", "1.x"], 2), ([*FLAGS, "--exporter", "dynamo"], 2), ([*FLAGS, "-k", "zzz"], 5)]
)
def test_running_nothing_is_no_success(project, arguments, code):
    assert run_pytest(project, "cases", *arguments, "--out", project.folder).returncode == code
