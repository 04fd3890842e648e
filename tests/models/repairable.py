"""Models whose ATen graphs are harder to repair than one operator."""

import torch
from torch import nn
from torch.nn import functional


class _Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def computed_sizes():
    def forward(x):
        flat = torch.cat([x.view(x.size(0), -1) * 2 + 1, x.flatten(1)], 1)[:, 1:5].double()
        parts = torch.stack(x.split(2, 1)).permute(0, 3, 1, 2)
        return flat, parts, x[:, torch.tensor([0, 2])], x.reshape(x.size(0) * 4, x.size(2) // 2, -1)

    return _Function(forward), torch.randn(2, 4, 6), torch.randn(5, 4, 6)


def size_from_data():
    """No generated input has a value this large, so the count is the same in all of them."""
    rare = torch.zeros(6)
    rare[:2] = 1000
    return _Function(lambda x: x[: (x > 500).sum() + 1] * 2), torch.randn(6), rare


def divisor_override():
    """TorchScript's exporter drops the divisor without a word, and the sign hides that from the whole graph."""
    return _Function(lambda x: functional.avg_pool2d(x, 2, divisor_override=3).sign()), torch.randn(1, 2, 4, 6)


def passed_through():
    return _Function(lambda x: torch.fmax(x, x * x).sum(0)), torch.randn(3, 4)


def wrong_at_the_edges():
    """TorchScript's exporter gets each of these right on ordinary values, and wrong on the example's."""

    def forward(x, i, j, first, second):
        quotient = torch.div(first, second, rounding_mode="floor")
        return functional.logsigmoid(x), torch.atan2(x, x), x[i, j], quotient

    integers = ([0, 1], [-1, -2], [-(2**63), 7], [-1, -2])
    return _Function(forward), (
        torch.tensor([[-200.0, 0.0, 3.0], [1.0, 2.0, 4.0], [5.0, 6.0, 7.0]]),
        *map(torch.tensor, integers),
    )


def fused_wrongly():
    """ONNX Runtime fails to merge Relu into Clip in float64."""
    return _Function(lambda x: x.relu().clamp(-2.0, 2.0)), torch.randn(6).double()


def narrow_floats():
    return nn.Linear(4, 3).bfloat16(), torch.randn(2, 4).bfloat16()


def uneven_bags():
    indices = torch.arange(9)
    return nn.EmbeddingBag(10, 3), (indices, torch.tensor([0, 2, 6])), (indices, torch.tensor([0, 5, 5]))


def equal_bags():
    return nn.EmbeddingBag(10, 3), torch.randint(0, 10, (2, 4)), torch.randint(0, 10, (5, 4))


class _Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(_normed(inputs, outputs, 3, stride), nn.ReLU(True), _normed(outputs, outputs, 3, 1))
        self.shortcut = _normed(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return torch.relu(self.body(x) + self.shortcut(x))


def _normed(inputs, outputs, kernel, stride):
    norm = nn.BatchNorm2d(outputs)
    for tensor in (norm.weight, norm.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    for tensor in (norm.bias, norm.running_mean):
        nn.init.normal_(tensor, std=0.2)
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), norm)


def resnet18():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [_normed(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    return nn.Sequential(*stem, *map(_Block, widths, widths[1:]), *head), torch.randn(1, 3, 224, 224)
