"""EmbeddingBag as an embedding and a reduction"""

import torch


class ReducedEmbedding(torch.nn.Module):
    @classmethod
    def replaces(cls, module: torch.nn.Module) -> bool:
        if type(module) is not torch.nn.EmbeddingBag or not torch.isfinite(module.weight).all():
            return False  # the mask below would spread an infinity to every bag
        return module.max_norm is None and getattr(module, "padding_idx", None) is None

    def __init__(self, bag: torch.nn.Module) -> None:
        super().__init__()
        self.weight, self.mode = bag.weight, bag.mode
        self.include_last_offset = getattr(bag, "include_last_offset", False)

    def forward(
        self, input: torch.Tensor, offsets: torch.Tensor = None, per_sample_weights: torch.Tensor = None
    ) -> torch.Tensor:
        rows = torch.nn.functional.embedding(input, self.weight)
        if per_sample_weights is not None:
            rows = rows * per_sample_weights.unsqueeze(-1)
        if input.dim() == 2:
            return rows.max(1)[0] if self.mode == "max" else rows.mean(1) if self.mode == "mean" else rows.sum(1)
        # Bags of any length become a mask, of size bags by indices.
        starts = offsets[:-1] if self.include_last_offset else offsets
        bags = (torch.arange(input.shape[0], device=input.device).unsqueeze(1) >= starts.unsqueeze(0)).long().sum(1) - 1
        member = (torch.arange(starts.shape[0], device=input.device).unsqueeze(1) == bags.unsqueeze(0)).to(rows.dtype)
        counts = member.sum(1, keepdim=True)
        if self.mode == "max":
            largest = torch.where(member.unsqueeze(2) > 0, rows.unsqueeze(0), rows.min()).max(1)[0]
            return largest * counts.clamp(max=1)
        return member @ rows / counts.clamp(min=1) if self.mode == "mean" else member @ rows
