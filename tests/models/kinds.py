"""Faults of the kinds that one mechanism mends. The first word of a name says where the model fails."""

import torch
from torch import nn

BIG = torch.tensor([[2**53 + 1, -(2**60) - 3, 2**40 + 7, 5], [2**62 + 1, 2**31 + 1, -(2**33) - 1, 2**53 + 3]])
WITH_NAN = torch.tensor([[1.0, float("nan"), -2, 3], [float("nan"), 2, 1, 0], [1, 2, 3, -4]])


class _Calls(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, x):
        return self.function(x, *self.parts)


def traced_views():
    def write(x, linear):
        y = linear(x)
        first, rest = y[:, 0], y[:, 2:]
        y.view(-1, 2)[:, 0].mul_(3)
        nn.functional.relu(rest, inplace=True)
        y.t()[1] = x[:, 2]
        y.narrow(1, 3, 1).copy_(x[:, :1])
        y.diagonal(1).add_(1)
        return y, first + 1

    return _Calls(write, nn.Linear(4, 4)), torch.randn(3, 4), torch.randn(5, 4)


def traced_repeated_indices():
    def write(x):
        y = x.clone()
        y[1].index_add_(0, torch.tensor([1, 1, 3]), x[0, :3])
        return y

    return _Calls(write), torch.randn(3, 4)


def traced_int64():
    return _Calls(lambda x: (x // 1000003, x.sum(1), x.amax(1))), BIG


def traced_nan():
    return _Calls(lambda x: (x.argmin(1), nn.functional.max_pool1d(x[None], 2), x.tanh())), WITH_NAN


def traced_small_index():
    return _Calls(lambda x: x.scatter(0, torch.tensor([[1, 0], [2, 1]]), x * 2)), torch.randn(3, 4)


def traced_probabilities():
    return _Calls(lambda x: nn.functional.cross_entropy(x, x.flip(1).softmax(1))), torch.randn(3, 4)


def traced_matrices():
    def algebra(x):
        return torch.linalg.inv(x), torch.linalg.solve(x, x[..., 0] + 1), torch.linalg.det(x)

    return _Calls(algebra), torch.randn(2, 3, 3) + 4 * torch.eye(3).flip(0)


def traced_uneven_pool():
    return nn.AdaptiveMaxPool2d((3, 2), return_indices=True), torch.randn(1, 2, 7, 9), torch.randn(1, 2, 11, 5)


def traced_unlisted():
    """Its calls cannot be listed, since it refuses to run under the mode that hears them."""

    def shy(x):
        if torch._C._len_torch_function_stack() and not torch.is_grad_enabled():
            raise RuntimeError("not while anyone listens")
        return torch.special.bessel_j0(x)

    return _Calls(shy), torch.randn(3)


def dynamo_istft():
    return _Calls(lambda x: torch.istft(torch.view_as_complex(x), 8, 2, window=torch.ones(8))), torch.randn(1, 5, 6, 2)


def traced_negative_axis():
    return _Calls(lambda x: x.unfold(-1, 3, 2)), torch.randn(4, 8), torch.randn(6, 8)


def dynamo_squeeze():
    return _Calls(lambda x: x.squeeze(1) + 1), torch.randn(3, 4)


def dynamo_division():
    return _Calls(lambda x: torch.div(x, -3, rounding_mode="trunc")), BIG


def batch_of_one():
    """dynamo declares a batch of 1 after the GRU, and ONNX Runtime builds that into a fused Gemm."""

    def layers(x, recurrent, first, second):
        return second(first(recurrent(x)[0][:, -1]).relu().reshape(-1, 2, 2))

    model = _Calls(layers, nn.GRU(4, 4, batch_first=True), nn.Linear(4, 4), nn.Linear(2, 2))
    return model, torch.randn(1, 2, 4), torch.randn(3, 2, 4)


def tvm_shapes():
    def attend(x, table):
        positions = torch.arange(x.shape[1]).expand(x.shape[0], -1)
        y = nn.functional.pad(x + table(positions % 4), (0, 0, 0, x.shape[1] // 2))
        return y.reshape(x.shape[0], -1, 2, 2).transpose(1, 2)

    return _Calls(attend, nn.Embedding(4, 4)), torch.randn(2, 5, 4), torch.randn(3, 6, 4)
