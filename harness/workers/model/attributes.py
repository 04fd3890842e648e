"""Putting a model's attributes back as they were, where it cannot be built anew."""

from __future__ import annotations

import copy
from typing import Any

import torch


class Attributes:
    def __init__(self, model: Any) -> None:
        own = [module for module in model.modules() if not isinstance(module, torch.jit.ScriptModule)]
        self._states = [(module, _copied(vars(module))) for module in own]

    def restore(self) -> None:
        for module, state in self._states:
            vars(module).clear()
            vars(module).update(_copied(state))


def _copied(attributes: dict[str, Any]) -> dict[str, Any]:
    """Copy what a call may change. Parameters are large, and no call in eval mode writes to them."""

    def copied(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter):
            return value.detach().clone()
        return copy.copy(value) if isinstance(value, (dict, list, set)) else value

    with getattr(torch, "inference_mode", torch.set_grad_enabled)(False):
        found = {name: copied(value) for name, value in attributes.items()}
        found["_buffers"].update({name: copied(value) for name, value in found["_buffers"].items()})
    return found
