"""GroupNorm from reductions"""

import torch


class ReducedGroupNorm(torch.nn.Module):
    @classmethod
    def replaces(cls, module: torch.nn.Module) -> bool:
        return type(module) is torch.nn.GroupNorm

    def __init__(self, norm: torch.nn.Module) -> None:
        super().__init__()
        self.groups, self.eps, self.weight, self.bias = norm.num_groups, norm.eps, norm.weight, norm.bias

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        groups = input.reshape(input.shape[0], self.groups, -1)
        centred = groups - groups.mean(2, keepdim=True)
        output = (centred / torch.sqrt((centred * centred).mean(2, keepdim=True) + self.eps)).reshape(input.shape)
        channels = [-1] + [1] * (input.dim() - 2)
        if self.weight is not None:
            output = output * self.weight.reshape(channels)
        return output if self.bias is None else output + self.bias.reshape(channels)
