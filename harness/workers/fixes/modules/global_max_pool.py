"""AdaptiveMaxPool(1) as amax"""

import torch


class GlobalMaxPool(torch.nn.Module):
    kinds = (torch.nn.AdaptiveMaxPool1d, torch.nn.AdaptiveMaxPool2d, torch.nn.AdaptiveMaxPool3d)

    @classmethod
    def replaces(cls, module: torch.nn.Module) -> bool:
        if type(module) not in cls.kinds or module.return_indices:
            return False
        return module.output_size == 1 or (not isinstance(module.output_size, int) and set(module.output_size) == {1})

    def __init__(self, pool: torch.nn.Module) -> None:
        super().__init__()
        self.dims = self.kinds.index(type(pool)) + 1

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input.amax(tuple(range(input.dim() - self.dims, input.dim())), keepdim=True)
