"""This model is right in PyTorch, and its plain export is wrong in two ways."""

import torch


class SpeechDetector(torch.nn.Module):
    """Scores a clip from the power in 16 frequency bands of each of its frames."""

    def __init__(self):
        super().__init__()
        self.score = torch.nn.Linear(16, 1)

    def forward(self, power):
        if power.shape[1] > 300:
            power = power[:, :300]
        loudness = (power + 1e-9).log()
        return {"speech": self.score(loudness.mean(1))}


def detector():
    return SpeechDetector(), torch.rand(2, 50, 16) + 0.1, torch.rand(3, 80, 16) + 0.1
