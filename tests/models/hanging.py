"""A fault that needs a short deadline, which the models of planted.py must not be held to."""

import time

import torch
from planted import TwoFaced


def hang():
    return TwoFaced(lambda *_: time.sleep(600)), torch.randn(2, 3)
