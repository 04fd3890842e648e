import torch


def tiny():
    return torch.nn.Linear(4, 2), torch.randn(2, 4), torch.randn(5, 4)


class Mean(torch.nn.Module):
    def forward(self, x):
        return x.sum(0) / len(x)


def by_len():
    return Mean(), torch.randn(2, 3), torch.randn(5, 3)


def bag():
    return torch.nn.EmbeddingBag(10, 3), torch.tensor([[1, 2, 4], [4, 3, 9]])
