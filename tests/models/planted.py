"""Faults planted where only the exporter meets them, and models that misbehave."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import torch
from torch import nn


class TwoFaced(nn.Module):
    def __init__(self, exported=None, eager=None):
        super().__init__()
        self.linear, self.exported, self.eager = nn.Linear(3, 3), exported, eager

    def forward(self, x):
        change = self.exported if torch.onnx.is_in_onnx_export() else self.eager
        outputs = self.linear(x), x * 2
        return change(*outputs) or outputs if change else outputs


def healthy():
    return TwoFaced(), torch.randn(2, 3)


def changed_weight():
    model = TwoFaced(lambda a, b: (a + model.linear.weight[0] * 1e-3, b))
    return model, torch.randn(2, 3)


def changed_shape():
    return TwoFaced(lambda a, b: (a[None], b)), torch.randn(2, 3)


def changed_dtype():
    return TwoFaced(lambda a, b: (a, b.double())), torch.randn(2, 3)


def dropped_output():
    return TwoFaced(lambda a, b: (a,)), torch.randn(2, 3)


def nan_for_a_number():
    return TwoFaced(lambda a, b: (a * torch.tensor([1, float("nan"), 1]), b)), torch.randn(2, 3)


def baked_value():
    return TwoFaced(*[lambda a, b: (a * float(b.sum()), b)] * 2), torch.randn(2, 3)


def killed_job():
    return TwoFaced(lambda *_: os.kill(os.getpid(), signal.SIGKILL)), torch.randn(2, 3)


def killed_worker():
    return TwoFaced(lambda *_: os.kill(os.getppid(), signal.SIGKILL) or time.sleep(60)), torch.randn(2, 3)


def segfault_in_eager():
    return TwoFaced(eager=lambda *_: os.kill(os.getpid(), signal.SIGSEGV)), torch.randn(2, 3)


def exits():
    return TwoFaced(eager=lambda *_: sys.exit(0)), torch.randn(2, 3)


def exits_without_a_word():
    return TwoFaced(lambda *_: os._exit(0)), torch.randn(2, 3)


def too_much_memory():
    return TwoFaced(lambda *_: torch.ones(2**30)), torch.randn(2, 3)


def floods_and_reads():
    def chatter(*_):
        os.write(1, b'{"end": "done"}\n' * 2**20)
        assert sys.stdin.read() == ""

    return TwoFaced(chatter, chatter), torch.randn(2, 3)


def leaves_children():
    def leave(*_):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
        with open("children", "a") as stream:
            print(child.pid, file=stream)

    return TwoFaced(leave, leave), torch.randn(2, 3)


def random_output():
    return TwoFaced(*[lambda a, b: (a + torch.rand_like(a), b)] * 2), torch.randn(2, 3)


def unseeded_weights():
    model = nn.Linear(3, 3)
    model.weight.data = torch.from_numpy(np.random.default_rng().random((3, 3), np.float32))
    return model, torch.randn(2, 3)


def draws_without_using():
    return TwoFaced(*[lambda *_: np.random.rand() * 0] * 2), torch.randn(2, 3)
