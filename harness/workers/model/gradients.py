"""One training step's gradients, taken the same way in eager and in a host."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch


def train_without_dropout(model: Any) -> None:
    model.train()
    for module in model.modules():
        if isinstance(module, torch.nn.modules.dropout._DropoutNd):
            module.p = 0.0
        elif isinstance(module, (torch.nn.RNNBase, torch.nn.MultiheadAttention)):
            module.dropout = 0.0


def tracked(values: list[Any]) -> tuple[list[Any], list[Any]]:
    """Leaves that collect the float inputs' gradients, and copies of them that a model may change in place."""
    leaves = [
        value.detach().requires_grad_() if isinstance(value, torch.Tensor) and value.is_floating_point() else value
        for value in values
    ]
    return leaves, [leaf.clone() if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]


def of(outputs: list[Any], model: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    """The gradient of every input and parameter that has one, by its label."""
    generator, losses = np.random.RandomState(0), []
    for output in outputs:
        # Uneven weights, since a plain sum hides faults: through a softmax or a norm its gradient is 0.
        weights = torch.from_numpy(np.asarray(generator.uniform(-1, 1, tuple(output.shape)), np.float32))
        if output.requires_grad:
            losses.append((output * weights.to(output.dtype)).sum())
    model.zero_grad(set_to_none=True)
    if losses:
        torch.autograd.backward(losses)
    named = [*((f"the input {name}", leaf) for name, leaf in inputs.items()), *model.named_parameters()]
    return {
        f"the gradient of {name}": torch.zeros_like(leaf) if leaf.grad is None else leaf.grad.to_dense()
        for name, leaf in named
        if getattr(leaf, "requires_grad", False)
    }
