"""Fuzz ONNX Runtime with NNSmith for some seconds of CPU time, and print the errors that it reports as JSON.

python for_nnsmith.py SEED SECONDS FOLDER

Generating, exporting and judging are NNSmith's own, with the 10 nodes of its paper. Its set-up and the saving of its
reports are not counted against it. The test case of each wrong answer is saved in FOLDER.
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

errors = []
folder.mkdir()
for number, report in enumerate(failed):
    if report.symptom.value == "inconsistency":
        (folder / str(number)).mkdir()
        report.testcase.dump(str(folder / str(number)))
    else:
        errors.append(re.sub(r"'[^']*'|\(/[^)]*\)", "...", report.log.strip().splitlines()[-1])[-200:])
print(json.dumps({"graphs": graphs, "errors": errors}))
