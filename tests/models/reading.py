"""Models that add 1 on one side, and on the other a number that they read from the current folder."""

import glob
import importlib
import os
import pathlib
import subprocess
import tempfile

import numpy as np
import torch

import harness


def _imported(name):
    try:
        return importlib.import_module(name).NUMBER
    except ImportError:
        return 1


def _through_a_folder():
    folder = os.open("inner", os.O_RDONLY)
    return os.read(os.open("number", os.O_RDONLY, dir_fd=folder), 9)


def _through_a_temporary_file():
    with tempfile.TemporaryDirectory() as folder:
        copy = pathlib.Path(folder, "copy")
        copy.write_text(pathlib.Path("copied").read_text())
        return copy.read_text()


def _or_one(name):
    try:
        with open(name) as stream:
            return stream.read()
    except FileNotFoundError:
        return 1


READERS = {
    "read_text": lambda: pathlib.Path("text").read_text(),
    "loadtxt": lambda: np.loadtxt("table"),
    "np_load": lambda: np.load("array"),
    "fromfile": lambda: np.fromfile("bytes", np.uint8)[0],
    "os_open": lambda: os.read(os.open("raw", os.O_RDONLY), 9),
    "dir_fd": _through_a_folder,
    "temporary": _through_a_temporary_file,
    "missing": lambda: _or_one("missing"),
    "exists": lambda: 1 + os.path.exists("flag"),
    "path_exists": lambda: 1 + pathlib.Path("other flag").exists(),
    "glob": lambda: len(glob.glob("globbed/*")),
    "iterdir": lambda: len(list(pathlib.Path("listed").iterdir())),
    "module": lambda: _imported("optional_module"),
}


class Add(torch.nn.Module):
    def __init__(self, read, exporting):
        super().__init__()
        self.read, self.exporting = read, exporting

    def forward(self, x):
        return x + (float(self.read()) if torch.onnx.is_in_onnx_export() == self.exporting else 1.0)


@harness.case({"reader": list(READERS)})
def in_eager(reader):
    return Add(READERS[reader], exporting=False), torch.ones(2)


def in_export():
    return Add(READERS["read_text"], exporting=True), torch.ones(2)


def torch_load():
    trusting = {} if torch.__version__.startswith("1.") else {"weights_only": False}  # for the older format
    number = int(torch.load("pickled", **trusting))
    return Add(lambda: number, exporting=True), torch.ones(2)


def native():
    number = int(torch.from_file("native.bin", size=1, dtype=torch.uint8))
    return Add(lambda: number, exporting=True), torch.ones(2)


def program():
    number = subprocess.check_output(["cat", "piped"])
    return Add(lambda: number, exporting=True), torch.ones(2)


def nothing():
    return torch.nn.ReLU(), torch.ones(2)
