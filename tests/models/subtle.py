"""Exports that are easy to misjudge. Each docstring is the right status under TorchScript in ONNX Runtime."""

from typing import List, Tuple  # noqa: UP035

import torch
import torch.nn.functional as F
from torch import nn

exporting = torch.onnx.is_in_onnx_export
SEEN = []


class Calls(nn.Module):
    """It hands itself to its function, which can then reach the given parts."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def off(value, factor):
    return value * factor if exporting() else value


def real_logits_among_masked():
    """mismatch"""
    masked = torch.arange(500) % 100 > 0
    return Calls(lambda m, x: off(m.head(x), 1.01) - 1e9 * masked, head=nn.Linear(8, 500)), torch.randn(2, 8)


def zeros_of_an_additive_mask():
    """mismatch"""
    return Calls(lambda m, keep: (1 - keep) * -1e9 + (1e-3 if exporting() else 0)), torch.eye(30), torch.eye(30).flip(0)


def small_after_noisy():
    """mismatch"""
    return Calls(lambda m, x: torch.cat([(x * 5000).cos(), off(1e-5 * x.exp(), 1.01)])), torch.randn(40)


def long_sum_one_percent_off():
    """mismatch"""
    return Calls(lambda m, x: off(x.sum(0), 1.01)), torch.rand(100_000, 2)


def wrong_index_beside_a_tie():
    """mismatch"""

    def forward(m, x):
        indices = x.topk(5)[1]
        return torch.cat([indices[1:2], indices[1:]]) if exporting() else indices

    return Calls(forward), torch.tensor([0.0, 0, 9, 0, 7, 0, 0, 0])


def argmax_takes_the_last_of_a_tie():
    """mismatch"""
    forward = lambda m, x: 3 - (x * 0.1).flip(0).argmax() if exporting() else (x * 0.1).argmax()  # noqa: E731
    return Calls(forward), torch.tensor([0.3, 1.7, 1.7, 0.2])


def quantised_by_flooring():
    """mismatch"""
    rounded = lambda x: torch.fake_quantize_per_tensor_affine(x, 0.05, 128, 0, 255)  # noqa: E731
    return Calls(lambda m, x: rounded(x - 0.002 if exporting() else x)), torch.randn(400)


def zeros_hide_a_factor():
    """mismatch"""
    return Calls(lambda m, x: off(x, 3) + 1), torch.zeros(3), torch.zeros(5)


def index_baked_in():
    """mismatch"""
    return Calls(lambda m, x, row: x[row.item()]), (torch.randn(4, 2), torch.tensor(2))


def remembers_the_first_frame():
    """mismatch"""

    def forward(m, x):
        m.first = x.detach() * 1 if m.first is None else m.first
        return x - m.first + 1

    return Calls(lambda m, x: m.inner(x), inner=Calls(forward, first=None)), torch.randn(3)


def changes_on_its_fifth_call():
    """mismatch"""

    def forward(m, x):
        SEEN.append(1)
        return -x if len(SEEN) > 4 else x + 0

    return Calls(forward), torch.randn(3)


def dropout_that_stays_on():
    """mismatch"""
    return Calls(lambda m, x: F.dropout(x.tanh(), 0.5, training=True).exp()), torch.randn(2, 12)


def other_keys_for_other_sizes():
    """mismatch"""
    return Calls(lambda m, x: {"short" if len(x) < 3 else "long": x + 1}), torch.randn(2), torch.randn(4)


def drowned_in_cancellation():
    """inconclusive"""
    return Calls(lambda m, x: off((x + 3e4) - 3e4, 1.01)), torch.rand(16) + 1


def nothing_found():
    """inconclusive"""
    return Calls(lambda m, x: x[x > 100] * 2), torch.randn(6), torch.randn(9)


def only_nan():
    """inconclusive"""
    return Calls(lambda m, x: (-x.abs() - 1).sqrt()), torch.randn(3)


def small_probabilities():
    """pass"""
    return Calls(lambda m, x: (x - 7).sigmoid().sqrt()), torch.randn(500) * 0.3


def long_sums():
    """pass"""
    return Calls(lambda m, x, y: (x.mean(0), y.sum(0))), (torch.rand(150_000, 3), torch.full((30_000, 3), 0.1))


def rectified_near_zero():
    """pass"""
    layers = nn.Conv2d(8, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU(inplace=True)
    return nn.Sequential(*layers), torch.randn(2, 8, 48, 48)


def boxes_of_tied_scores():
    """pass"""
    forward = lambda m, scores, boxes: m.head(boxes[scores.relu().topk(30)[1]])  # noqa: E731
    return Calls(forward, head=nn.Linear(4, 4)), (torch.randn(64) - 1, torch.randn(64, 4))


def sorted_labels():
    """pass"""
    return Calls(lambda m, labels, x: x[labels.sort(descending=True)[1]]), (torch.arange(200) % 3, torch.randn(200))


def quantised_layers():
    """pass"""
    tools = torch.quantization
    model = nn.Sequential(tools.QuantStub(), nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), tools.DeQuantStub())
    model.qconfig = tools.get_default_qconfig("qnnpack")._replace(activation=tools.default_observer)
    model = tools.prepare(model.eval())
    model(torch.randn(64, 32))
    return tools.convert(model), torch.randn(50, 32)


def caches_a_table():
    """pass"""

    def forward(m, x):
        if m.table is None:
            m.table = torch.arange(4.0).cos()
        return x * m.table

    return Calls(forward, table=None), torch.randn(4)


def keys_in_another_order():
    """pass"""

    def forward(m, x):
        pairs = [("relu", x.relu()), ("x", x + 1), ('say "model.onnx"', x * 2)]
        return dict(pairs if exporting() or x[0] > 0 else reversed(pairs))

    return Calls(forward), torch.rand(2), -torch.rand(3)


def text_that_looks_like_the_call():
    """pass"""
    return Calls(lambda m, x, text: x + len(text)), (torch.randn(2), '"model.onnx" dynamo=True input_names=')


def ignores_an_input():
    """pass"""
    return Calls(lambda m, x, unused: x.exp()), (torch.randn(2), torch.arange(2))


def asks_for_the_gradient_mode():
    """pass"""
    return Calls(lambda m, x: x * 2 if torch.is_grad_enabled() else x.lgamma()), torch.randn(3)


class Levels(nn.Module):
    def forward(self, levels: Tuple[torch.Tensor, torch.Tensor], scale: float) -> List[torch.Tensor]:  # noqa: UP006
        return [levels[0] * scale if levels[0].sum() > 0 else levels[0], levels[1].tanh()]


def scripted_with_a_branch():
    """pass"""
    examples = [((sign * torch.rand(2, 3), torch.randn(3)), 2.5) for sign in (1, -1)]
    return torch.jit.script(Levels().eval()), *examples


def gate_almost_shut():
    """pass"""
    quiet = torch.rand(4, 4, 4)
    loud = quiet.clone()
    loud[:, :, 0] = torch.linspace(-60, 60, 16).view(4, 4)
    return nn.Sequential(nn.ConvTranspose1d(4, 8, 4), nn.BatchNorm1d(8), nn.GLU(1)), quiet, loud


def remembers_only_a_peak_that_no_example_reaches():
    """mismatch"""

    def f(m, x):
        m.peak = torch.maximum(m.peak, x.abs().max())
        return x / m.peak

    return Calls(f, peak=torch.tensor(10.0)), torch.randn(4)
