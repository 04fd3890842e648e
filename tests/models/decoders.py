"""Models whose outputs feed their next call, and one that takes an object which is registered as a pytree."""

import torch
from torch import nn
from torch.utils import _pytree as pytree


class Decoder(nn.Module):
    """One layer of attention, with its cache in tuples."""

    def __init__(self, position_of=lambda past: past.shape[1]):
        super().__init__()
        self.tokens, self.positions, self.mix = nn.Embedding(50, 8), nn.Embedding(64, 8), nn.Linear(8, 24)
        self.position_of = position_of

    def forward(self, input_ids, attention_mask, past_key_values):
        ((past_key, past_value),) = past_key_values
        places = torch.arange(input_ids.shape[1]) + self.position_of(past_key)
        query, key, value = self.mix(self.tokens(input_ids) + self.positions(places)).chunk(3, -1)
        key, value = torch.cat([past_key, key], 1), torch.cat([past_value, value], 1)
        scores = (query @ key.transpose(1, 2)).masked_fill(attention_mask[:, None] == 0, -1e9)
        return {"logits": scores.softmax(-1) @ value, "past_key_values": ((key, value),)}


def _calls():
    for batch, new, past in ((2, 3, 5), (3, 2, 9)):
        cache = (tuple(torch.randn(2, batch, past, 8)),)
        yield torch.randint(50, (batch, new)), torch.ones(batch, past + new, dtype=torch.long), cache


def decoder():
    return Decoder(), *_calls()


def special_first_step():
    return Decoder(lambda past: past.shape[1] if past.shape[1] > 0 else 1), *_calls()


class Recurrent(nn.Module):
    def forward(self, x, state):
        # Only a state that has been fed back a few times gets here.
        is_late = torch.onnx.is_in_onnx_export() and state[:1] == 3
        return {"y": x + state[1:] + is_late, "state": torch.cat([state[:1] + 1, x.tanh()])}


def wrong_on_its_own_state():
    return Recurrent(), (torch.randn(4), torch.randn(5))


class Box:
    def __init__(self, low, high, unit):
        self.low, self.high, self.unit = low, high, unit


pytree.register_pytree_node(Box, lambda box: ([box.low, box.high], box.unit), lambda ends, unit: Box(*ends, unit))


class Grow(nn.Module):
    def forward(self, box):
        return Box(box.low - len(box.unit), box.high * 2, box.unit)


def registered():
    return Grow(), (Box(torch.randn(3), torch.randn(3), "cm"),)
