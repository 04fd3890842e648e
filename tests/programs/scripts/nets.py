"""The models of the scripts beside this file, none of which knows of the harness."""

import torch
from torch import nn


class Decoder(nn.Module):
    """It attends to all that it has seen, which it hands back as its cache."""

    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(20, 8), nn.Linear(8, 20)

    def forward(self, token, memory, past=None):
        new = self.embedding(token)
        seen = new if past is None else torch.cat([past, new], 1)
        return {"logits": self.head(torch.tanh(seen.sum(1) + memory.mean(1))), "past": seen}


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.Sequential(nn.Embedding(20, 8), nn.Linear(8, 8)), Decoder()

    def translate(self, words, steps, choose):
        memory, token, past, found = self.encoder(words), words[:, :1], None, []
        for _ in range(steps):
            result = self.decoder(token, memory, past=past)
            token, past = choose(result["logits"]), result["past"]
            found.append(token.item())
        return found
