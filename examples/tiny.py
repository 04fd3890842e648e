"""The smallest model file: harness check examples/tiny.py"""

import torch


def tiny():
    # The two examples differ in their first axis, so that axis is exported as dynamic.
    return torch.nn.Linear(4, 2), torch.randn(2, 4), torch.randn(5, 4)
