"""Random data that is the same in every torch release.

torch's own generators change between releases. numpy's legacy one is frozen, and the harness seeds it.
"""

from __future__ import annotations

from typing import Any, Callable, Tuple, TypeVar

import numpy as np
import torch
from torch import nn

Case = Tuple[Any, ...]  # model, example[, example ...]
Module = TypeVar("Module", bound=nn.Module)
PYTORCH = "https://github.com/pytorch/pytorch/issues/"
ORT = "https://github.com/microsoft/onnxruntime/issues/"
TVM = "https://github.com/apache/tvm/issues/"


def randn(*shape: int) -> torch.Tensor:
    return torch.from_numpy(np.asarray(np.random.standard_normal(shape), np.float32))


def randint(low: int, high: int, *shape: int) -> torch.Tensor:
    return torch.from_numpy(np.asarray(np.random.randint(low, high, shape), np.int64))


def ramp(*shape: int) -> torch.Tensor:
    """1, 2, 3 and so on, in which a wrong answer can be read by eye."""
    return torch.arange(1.0, float(np.prod(shape)) + 1).reshape(shape)


def randomised(module: Module) -> Module:
    """New weights and statistics: defaults of one and zero would hide a dropped scale or bias."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            values = randn(*tensor.shape)
            if name.endswith("running_var"):
                values = values.abs() + 0.5
            elif tensor.dim() > 1 and not isinstance(module, (nn.Embedding, nn.EmbeddingBag)):
                values /= tensor[0].numel() ** 0.5  # so that a layer keeps the scale of its input
            tensor.copy_(values)
    return module


class Function(nn.Module):
    """A model that is one function of its inputs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)
