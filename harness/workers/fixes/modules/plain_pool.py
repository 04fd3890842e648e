"""adaptive pooling as a plain pool (as slices where the sizes do not divide), for fixed sizes"""

import torch


class PlainPool(torch.nn.Module):
    maxima = (torch.nn.AdaptiveMaxPool1d, torch.nn.AdaptiveMaxPool2d, torch.nn.AdaptiveMaxPool3d)
    means = (torch.nn.AdaptiveAvgPool1d, torch.nn.AdaptiveAvgPool2d, torch.nn.AdaptiveAvgPool3d)

    @classmethod
    def replaces(cls, module: torch.nn.Module) -> bool:
        if type(module) in cls.means:  # which every exporter takes with size 1
            return module.output_size not in (1, (1,), (1, 1), (1, 1, 1))
        return type(module) in cls.maxima and not module.return_indices

    def __init__(self, pool: torch.nn.Module) -> None:
        super().__init__()
        self.is_max = type(pool) in self.maxima
        dims = (self.maxima + self.means).index(type(pool)) % 3 + 1
        self.counts = [pool.output_size] * dims if isinstance(pool.output_size, int) else list(pool.output_size)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        first = input.dim() - len(self.counts)
        sizes = [int(size) for size in input.shape[first:]]
        counts = [count or size for size, count in zip(sizes, self.counts)]
        if all(size % count == 0 for size, count in zip(sizes, counts)):
            pool = getattr(torch.nn.functional, f"{'max' if self.is_max else 'avg'}_pool{len(sizes)}d")
            kernel = [size // count for size, count in zip(sizes, counts)]
            return pool(input, kernel, kernel)
        for axis, (size, count) in enumerate(zip(sizes, counts), first):
            bounds = [(at * size // count, -(-(at + 1) * size // count)) for at in range(count)]
            parts = [input.narrow(axis, start, end - start) for start, end in bounds]
            input = torch.stack([part.max(axis)[0] if self.is_max else part.mean(axis) for part in parts], axis)
        return input
