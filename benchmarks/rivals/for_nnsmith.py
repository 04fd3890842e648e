"""Fuzz ONNX Runtime with NNSmith for some seconds of CPU time, and print its reports as JSON.

python for_nnsmith.py SEED SECONDS FOLDER

Generating, exporting and judging are NNSmith's own, with the 10 nodes of its paper. Its set-up and the sorting of its
reports are not counted against it. The test case of each report is saved in FOLDER.
"""

import functools
import importlib.resources
import json
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import onnx
import torch
from nnsmith.backends import BackendFactory
from nnsmith.cli.fuzz import FuzzingLoop
from omegaconf import OmegaConf

# NNSmith 0.1.0 is older than these two changes.
onnx._serialize = lambda model: model.SerializeToString()
torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
torch.set_num_threads(1)

seed, seconds, folder = int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])
chosen = {
    "model": {"type": "onnx"},
    "backend": {"type": "onnxruntime"},
    "mgen": {"max_nodes": 10},
    "fuzz": {"seed": seed, "root": f"{tempfile.mkdtemp(dir='.')}/unused"},
}
loop = FuzzingLoop(OmegaConf.merge(OmegaConf.load(importlib.resources.files("nnsmith") / "config/main.yaml"), chosen))

graphs, failed, end = 0, [], time.process_time() + seconds
while time.process_time() < end:
    try:
        case = loop.make_testcase(random.getrandbits(32))
    except Exception:  # NNSmith's own loop goes on too
        continue
    graphs += 1
    if report := loop.factory.verify_testcase(case):
        failed.append(report)

unoptimized = BackendFactory.init("onnxruntime", target="cpu", optmax=False)
reports = []
for number, report in enumerate(failed):
    (folder / str(number)).mkdir(parents=True)
    report.testcase.dump(str(folder / str(number)))
    party = "other" if unoptimized.verify_testcase(report.testcase) else "optimizer"
    operators = sorted({node.op_type for node in report.testcase.model.native_model.graph.node} - {"Constant"})
    error = re.sub(r"'[^']*'|\(/[^)]*\)", "...", report.log.strip().splitlines()[-1])
    text = " ".join(operators) if report.symptom.value == "inconsistency" else error
    reports.append([number, f"{report.symptom.value}, {party}: {text[-200:]}"])
print(json.dumps({"graphs": graphs, "reports": reports}))
