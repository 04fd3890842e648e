"""The calls that fill a program around its pattern. Each takes any float value and keeps it finite."""

import math
from collections.abc import Callable

from hypothesis import strategies as st

from harness.search.building import Builder, Value
from harness.search.strategies import axes, broadcastable

MOST_VALUES = 400  # a call that would make a larger tensor is left out
ACTIVATIONS = {
    "relu": "{0}.relu()",
    "tanh": "{0}.tanh()",
    "sigmoid": "{0}.sigmoid()",
    "leaky_relu": "torch.nn.functional.leaky_relu({0}, 0.25)",
    "hardsigmoid": "torch.nn.functional.hardsigmoid({0})",
    "hardswish": "torch.nn.functional.hardswish({0})",
    "elu": "torch.nn.functional.elu({0}, 0.5)",
    "gelu": "torch.nn.functional.gelu({0})",
    "softplus": "torch.nn.functional.softplus({0})",
    "clamp": "{0}.clamp(-1, 2)",
    "abs": "{0}.abs()",
    "neg": "-{0}",
}
NEARLY = {0: (1e-9, 1e-6, -0.0, 1e-3), 1: (1.000005, 0.9995, -1.0)}  # for the numbers that change nothing


def activation(graph: Builder, x: Value) -> Value:
    name = graph.pick(*ACTIVATIONS)
    return graph.call(name, ACTIVATIONS[name], x)


def with_number(graph: Builder, x: Value) -> Value:
    operator = graph.pick("add", "mul", "sub", "div")
    neutral = int(operator in ("mul", "div"))
    number = graph.pick(2.0, 0.5, float(neutral), *NEARLY[neutral])
    swapped = (operator != "div" or x.positive) and graph.rarely()
    if graph.rarely():
        held = graph.constant((1,) * graph.pick(0, 1, x.rank + 1), x.dtype, values=(number,))
        return graph.arithmetic(operator, x, held, swapped=swapped)
    return graph.arithmetic(operator, x, number, swapped=swapped)


def with_tensor(graph: Builder, x: Value) -> Value:
    """Combine the value with an earlier one of its shape, or with a new input or constant."""
    operator = graph.pick("add", "mul", "sub", "div")
    earlier = [
        other
        for other in (*graph.inputs, *graph.results)
        if (other.shape, other.dtype) == (x.shape, x.dtype) and (operator != "div" or other.positive)
    ]
    if graph.pick(True, False) and earlier:
        return graph.arithmetic(operator, x, graph.pick(*earlier))
    make, low = graph.pick(graph.constant, graph.input), 0.5 if operator == "div" else -3
    return graph.arithmetic(operator, x, make(graph.draw(broadcastable(x.shape)), x.dtype, low=low))


def reduction(graph: Builder, x: Value) -> Value:
    operator = graph.pick("sum", "mean", "amax", "amin")
    return graph.reduce(operator, x, [graph.draw(axes(x.shape))], keepdim=graph.pick(True, False))


def along_an_axis(graph: Builder, x: Value) -> Value:
    name, axis = graph.pick("softmax", "log_softmax", "cumsum", "flip"), graph.draw(axes(x.shape))
    return graph.call(name, f"{{0}}.{name}({axis})", x)


def permutation(graph: Builder, x: Value) -> Value:
    return graph.permute(x, graph.draw(st.permutations(range(x.rank))))


def view(graph: Builder, x: Value) -> Value:
    axis, copies = graph.pick(*range(x.rank)), graph.pick(1, 2)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    forms = [
        ("unsqueeze", f"{{0}}.unsqueeze({axis})", (*before, 1, size, *after)),
        ("flatten", f"{{0}}.flatten({axis})", (*before, size * math.prod(after))),
        ("select", f"{{0}}.select({axis}, {graph.pick(0, -1)})", (*before, *after)),
        ("expand", f"{{0}}.expand({(copies, *[-1] * x.rank)})", (copies, *x.shape)),
    ]
    name, template, shape = graph.pick(*forms)
    return graph.call(name, template, x, shape=shape, positive=x.positive)


def part(graph: Builder, x: Value) -> Value:
    axis = graph.pick(*range(x.rank))
    start, step = graph.pick(0, -1, x.shape[axis] // 2), graph.pick(1, 2)
    shape = (*x.shape[:axis], len(range(x.shape[axis])[start::step]), *x.shape[axis + 1 :])
    return graph.call("slice", f"{{0}}[{':, ' * axis}{start}::{step}]", x, shape=shape, positive=x.positive)


def growth(graph: Builder, x: Value) -> Value:
    axis = graph.pick(*range(x.rank))
    doubled = (*x.shape[:axis], 2 * x.shape[axis], *x.shape[axis + 1 :])
    repeats, edge = tuple(1 + (number == axis) for number in range(x.rank)), graph.pick(0.0, 1.5)
    name, template, shape = graph.pick(
        ("cat", f"torch.cat([{{0}}, {{0}}], {axis})", doubled),
        ("repeat", f"{{0}}.repeat({repeats})", doubled),
        ("pad", f"torch.nn.functional.pad({{0}}, (1, 2), value={edge})", (*x.shape[:-1], x.shape[-1] + 3)),
    )
    return graph.call(name, template, x, shape=shape)


def product(graph: Builder, x: Value) -> Value:
    make = graph.pick(graph.constant, graph.input)
    return graph.matmul(x, make((x.shape[-1], graph.pick(2, 3)), x.dtype, low=-1, high=1))


def write(graph: Builder, x: Value) -> Value:
    name, then = graph.pick(
        ("write_slice", "{result}[..., :1] = 2.0"),
        ("write_in_place", "{result}.mul_(2.0)"),
        ("write_to_slice", "{result}[..., :1].add_(1.0)"),
        ("write_by_mask", "{result}[{0} > 0.255] = -1.0"),
        ("write_through_view", "{result}.unsqueeze(0).add_(1.0)"),
    )
    return graph.call(name, "{0}.clone()", x, then=then)


def other_dtype(graph: Builder, x: Value) -> Value:
    return graph.cast(graph.cast(x, graph.pick("float64", "int32", "bool", "float16")), x.dtype)


def choice(graph: Builder, x: Value) -> Value:
    condition = graph.input(graph.draw(broadcastable(x.shape)), "bool")
    return graph.call("where", "torch.where({0}, {1}, {2})", condition, x, graph.constant((), x.dtype), dtype=x.dtype)


Call = Callable[[Builder, Value], Value]
FOR_ANY_RANK: tuple[Call, ...] = (activation, with_number, with_tensor, other_dtype, choice)
WITH_AXES: tuple[Call, ...] = (reduction, along_an_axis, permutation, view, part, write)
GROWING: tuple[Call, ...] = (growth, product)


def ordinary(graph: Builder, x: Value, count: int = 1) -> Value:
    """Apply so many calls of any kind, one after another."""
    for _ in range(count):
        calls = [*FOR_ANY_RANK]
        if x.rank:
            calls += WITH_AXES + GROWING if math.prod(x.shape) <= MOST_VALUES // 3 else WITH_AXES
        x = graph.pick(*calls)(graph, x)
    return x
