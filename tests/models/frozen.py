"""Exports that are right on their examples and wrong on other inputs. `# <-` marks the line that must be named."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class One(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


class Two(One):
    def forward(self, x, y):
        return self.function(self, x, y)


def _sequences():
    return torch.randn(2, 16, 4), torch.randn(3, 40, 4)


def window():
    def f(m, x):
        if x.shape[1] > 512:  # <-
            x = x[:, -512:]
        return x.mean(1)

    return One(f), *_sequences()


def far_window():
    def f(m, x):
        length = int(x.size(1))
        return x.mean(1) if length // 4 <= 5000 else x.sum(1)  # <-

    return One(f), *_sequences()


def one_length():
    def f(m, x):
        return x.sum(1) * (2 if x.shape[1] == 77 else 1)  # <-

    return One(f), *_sequences()


def odd_widths():
    def f(m, x):
        return F.avg_pool2d(F.pad(x, (0, 1, 0, 1)) if x.shape[-1] % 2 else x, 2)  # <-

    return One(f), torch.randn(2, 3, 8, 8), torch.randn(3, 3, 16, 16)


def one_remainder():
    def f(m, x):
        return -x if x.shape[1] % 50 == 49 else x  # <-

    return One(f), *_sequences()


def large_images():
    def f(m, x):
        height, width = x.shape[-2:]
        if height > 300 and width > 400:  # <-
            x = F.avg_pool2d(x, 2)
        return x.amax((-1, -2))

    return One(f), torch.randn(1, 1, 8, 12), torch.randn(1, 1, 10, 9)


def single_row():
    def f(m, x):
        return x if x.shape[0] == 1 else x - x.mean(0)  # <-

    return One(f), torch.randn(2, 4), torch.randn(3, 4)


def longer_queries():
    def f(m, x, y):
        scores = x @ y.transpose(0, 1)
        return scores.tril() if x.shape[0] == y.shape[0] else scores  # <-

    return Two(f), (torch.randn(3, 4), torch.randn(3, 4)), (torch.randn(5, 4), torch.randn(5, 4))


def chunks():
    def f(m, x):
        total = 0
        for chunk in range(math.ceil(x.shape[1] / 64)):  # <-
            total = total + x[:, chunk * 64 : chunk * 64 + 64].sum(1)
        return total

    return One(f), *_sequences()


def capped_scale():
    def f(m, x):
        return x.sum(1) / min(x.shape[1], 100)  # <-

    return One(f), *_sequences()


def full_mask():
    def f(m, x, y):
        return x.mean(1) if y.all() else (x * y[..., None]).sum(1) / y.sum(1, keepdim=True)  # <-

    return Two(f), (torch.randn(2, 5, 4), torch.ones(2, 5, dtype=torch.long))


def sign():
    def f(m, x):
        return x * 2 if x[0] > 0 else x - 1  # <-

    return One(f), torch.randn(4)


def huge_norm():
    def f(m, x):
        hidden = m.layer(x)
        size = hidden.norm().item()
        if size > 1e6:  # <-
            hidden = hidden.tanh()
        return hidden

    return One(f, layer=nn.Linear(4, 4)), torch.randn(2, 4)


def narrow_band():
    def f(m, x):
        return x * 0 if 36.5 < x.mean() < 37.5 else x + 1  # <-

    return One(f), torch.randn(8)


def special_token():
    def f(m, x):
        hidden = m.table(x)
        is_image = x == 31337
        if is_image.any():  # <-
            hidden = hidden * ~is_image[..., None]
        return hidden

    return One(f, table=nn.Embedding(50_000, 2)), torch.tensor([[5, 9, 2]]), torch.tensor([[7, 1, 8, 3]])


def outliers():
    def f(m, x):
        large = x[x > 1e5]
        if large.numel():  # <-
            x = x / large.max()
        return x

    return One(f), torch.randn(6)


def idle_experts():
    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.gate, self.experts = nn.Linear(4, 8), nn.ModuleList(nn.Linear(4, 4) for _ in range(8))

        def forward(self, x):
            chosen, out = self.gate(x).argmax(-1), torch.zeros_like(x)
            for number, expert in enumerate(self.experts):
                routed = chosen == number
                if not routed.any():  # <-
                    continue
                out = out + expert(x) * routed[:, None]
            return out

    x = torch.randn(3, 4)
    return Mixture(), x, x[:2]


def converges():
    def f(m, x):
        while x.abs().max() > 10:  # <-
            x = x / 2
        return x + 1

    return One(f), torch.randn(4)


def growing_table():
    class Positions(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.arange(128.0).sin()

        def forward(self, x):
            if x.shape[1] > len(self.table):  # <-
                self.table = (torch.arange(x.shape[1]) / 2).sin()
            return x + self.table[: x.shape[1], None]

    return Positions(), *_sequences()


def shorter_side():
    def f(m, x):
        return x.amax((1, 2)) if min(x.shape[1:]) > 200 else x.mean((1, 2))  # <-

    return One(f), torch.randn(1, 6, 9), torch.randn(1, 12, 7)


def windows():
    def f(m, x):
        starts = range(0, x.shape[1], 9000)  # <-
        return sum(x[:, start : start + 9000].amax(1) for start in starts)

    return One(f), *_sequences()


def gain_from_a_table():
    def f(m, x):
        return x.sum(1) * m.gains.get(x.shape[1], 1)  # <-

    return One(f, gains={96: 2}), *_sequences()


def one_resolution():
    def f(m, x):
        height, width = int(x.shape[1]), int(x.shape[2])  # <-
        return x.mean((1, 2)) * m.gains.get((height, width), 1)

    return One(f, gains={(48, 80): 2}), torch.randn(1, 6, 9), torch.randn(1, 12, 7)


def no_rows():
    def f(m, x):
        return x.amax(0) if len(x) else x.new_ones(4)  # <-

    return One(f), torch.randn(2, 4), torch.randn(3, 4)


def helper_that_sounds_like_a_check():
    def check_range(x):
        return torch.gt(x.abs().max(), 3e6)

    def f(m, x):
        return x / 1000 if check_range(x) else x  # <-

    return One(f), torch.randn(4)


def head_for_each_rate():
    def f(m, x, y):
        return m.heads[str(y.item())](x)  # <-

    heads = nn.ModuleDict({"22050": nn.Linear(4, 1), "44100": nn.Linear(4, 1)})
    return Two(f, heads=heads), (torch.randn(2, 4), torch.tensor(44100))


def resolution_in_a_key():
    def f(m, x):
        key = f"{x.shape[1]}x{x.shape[2]}"  # <-
        return x.mean((1, 2)) + m.shifts.get(key, 0)

    shifts = nn.ParameterDict({"36x52": nn.Parameter(torch.ones(1))})
    return One(f, shifts=shifts), torch.randn(1, 6, 9), torch.randn(1, 12, 7)


def token_in_a_list():
    def f(m, x):
        has_mark = m.config["tokens"]["mark"] in x[0].tolist()  # <-
        return m.table(x)[:, 0] if has_mark else m.table(x).mean(1)

    return One(f, table=nn.Embedding(5000, 2), config={"tokens": {"mark": 4321}}), torch.tensor([[5, 9, 2]])


def clipped_in_numpy():
    def f(m, x):
        samples = x.numpy()
        return x / 2 if (abs(samples) == 7.5).mean() > 0.1 else x + 1  # <-

    return One(f), torch.randn(8)


def falls_back_past_its_table():
    def f(m, x):
        try:
            return x + m.table[: x.shape[1], None]
        except RuntimeError:
            return x

    return One(f, table=torch.randn(6000)), *_sequences()


def first_position_of_a_mask():
    def f(m, x, y):
        pooled = (x * y[..., None]).sum(1)
        return pooled if y[:, 0].all() else -pooled  # <-

    return Two(f), (torch.randn(2, 5, 4), torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]]))


# The exporter mistranslates these operators for some values only, so no line decides anything.


def log_sigmoid_far_from_its_trigger():
    return One(lambda m, x: F.logsigmoid(x / 1000)), torch.randn(8)


def repeated_indices():
    f = lambda m, x, y: torch.zeros(8).index_put((y,), x, accumulate=True)  # noqa: E731
    return Two(f), (torch.randn(3), torch.tensor([4, 0, 6]))


def negative_indices():
    return Two(lambda m, x, y: x[y, y]), (torch.randn(4, 4), torch.tensor([1, 3]))
