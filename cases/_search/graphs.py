"""Programs of several calls, shaped like what optimizers rewrite.

Each strategy writes the usual form of a pattern, and `vary` changes a detail that a rewrite might forget to check.
The sizes of axes are often equal, so that a program stays valid whichever axis is chosen.
"""

from hypothesis import strategies as st

from harness.search.building import BATCH, Builder, Shape, Value
from harness.search.ordinary_calls import NEARLY, activation, ordinary, permutation, with_number, with_tensor
from harness.search.strategies import Draw, DrawFn, shapes, strategy

F = "torch.nn.functional"


def square(graph: Builder) -> Shape:
    size = graph.pick(2, 3, 4)
    return graph.pick((size, size), (size, size, size), (BATCH, size, size), (1, size, size))


def floats(graph: Builder) -> str:
    return graph.vary("dtype", "float32", "float32", "float64", "float16")


def beside(graph: Builder, detail: str, x: Value, axis: int = -1, **fields: float) -> Value:
    """Make a bias or a gain, which is usually a constant with one value for each place along `axis`."""
    after = (1,) * (x.rank - 1 - axis % x.rank)
    layouts = {
        "usual": (x.shape[axis], *after),
        "last_axis": x.shape[-1:],
        "column": (*x.shape[-2:-1], 1),
        "first_axis": (x.shape[0], *(1,) * (x.rank - 1)),
        "scalar": (),
        "one": (1,),
        "whole": x.shape,
        "more_axes": (*(1,) * (x.rank - len(after)), x.shape[axis], *after),
        "wider": (2, *(1,) * x.rank),
    }
    make = graph.input if graph.vary(f"{detail}_is_input", False, False, True) else graph.constant
    return make(layouts[graph.vary(detail, *layouts)], x.dtype, **fields)


def number(graph: Builder, detail: str, x: Value, usual: float, *others: float) -> Value | float:
    """Make a number, which at times is held in a tensor that adds axes to `x`."""
    chosen = graph.vary(detail, usual, usual * 1.002, *others)
    rank = graph.vary(f"{detail}_rank", 0, 1, x.rank + 1)
    return graph.constant((1,) * rank, x.dtype, values=(chosen,)) if rank else chosen


def twin(graph: Builder, detail: str, x: Value) -> Value:
    """Mostly return `x` where a pattern uses it again, and at times another tensor."""
    return graph.input(x.shape, x.dtype) if graph.vary(detail, False, False, True) else x


def finished(graph: Builder, name: str, x: Value) -> Draw:
    return graph.finish(name, ordinary(graph, x) if x.is_float and graph.rarely() else x)


@strategy
def chain(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    x = graph.input(graph.pick((), (BATCH,)) + draw(shapes(1, 3, empty=False)), floats(graph))
    last = ordinary(graph, x, draw(st.integers(2, 8)))
    branch = [ordinary(graph, graph.pick(*(each for each in graph.results if each.is_float)))] if graph.rarely() else []
    return graph.finish("chain", last, *branch)


@strategy
def written_out_norm(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    x = graph.input(square(graph), floats(graph))
    widened = graph.vary("widened", False, True)
    if widened:
        x = graph.cast(x, "float32" if x.dtype == "float16" else "float64")
    axes = graph.vary("axes", (-1,), (0,), (-2,), (-2, -1), (x.rank - 1,), (0, -1))
    if graph.pick(False, True):
        mean = graph.reduce("mean", x, axes, keepdim=graph.vary("mean_keepdim", True, False))
        x = graph.arithmetic("sub", x, mean, swapped=graph.vary("mean_first", False, True))
    squares = graph.call("pow", f"{{0}} ** {graph.vary('power', 2, 4)}", x)
    variance = graph.reduce(
        "mean", squares, graph.vary("variance_axes", axes, (-2,), (-1,)), keepdim=graph.vary("keepdim", True, False)
    )
    per_place = graph.vary("eps_per_place", False, True)
    eps = graph.constant(x.shape[-1:], x.dtype, low=0.5) if per_place else number(graph, "eps", x, 0.01, 2.0)
    root = graph.call("sqrt", "{0}.sqrt()", graph.arithmetic("add", variance, eps), positive=True)
    y = graph.arithmetic("div", twin(graph, "other_numerator", x), root)
    if widened:
        y = graph.cast(y, graph.inputs[0].dtype)
    y = graph.arithmetic("mul", y, beside(graph, "gain", y), swapped=graph.pick(False, True))
    return finished(graph, "norm", graph.arithmetic("add", y, beside(graph, "bias", y)) if graph.pick(0, 1) else y)


@strategy
def residual_norm(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    size = graph.pick(2, 4)
    x = graph.input(graph.vary("shape", (size,) * 3, (size,) * 2, (size,) * 4, (BATCH, 3, size)), floats(graph))
    if graph.pick(False, True):
        x = graph.arithmetic("add", x, beside(graph, "bias", x))
    skip = graph.input(graph.vary("skip", x.shape, x.shape[1:], (1, *x.shape[1:]), (*x.shape[:-2], 1, size)), x.dtype)
    y = graph.arithmetic("add", x, skip, swapped=graph.pick(False, True))
    last = y.shape[-graph.vary("normalized_axes", 1, 2) :]
    affine = [graph.constant(last, x.dtype) for _ in range(graph.vary("affine", 2, 1, 0))]
    arguments = ["{0}", str(last), *(f"{{{at + 1}}}" for at in range(len(affine)))]
    template = f"{F}.layer_norm({', '.join(arguments)}, eps={graph.vary('eps', 1e-5, 0.5)})"
    return finished(graph, "residual_norm", graph.call("layer_norm", template, y, *affine, shape=y.shape))


@strategy
def written_out_activation(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    x = graph.input(square(graph), floats(graph))
    if graph.pick(False, True):
        x = graph.arithmetic("add", x, beside(graph, "bias", x))
    kind = graph.pick("erf", "tanh", "sigmoid", "hardsigmoid")
    if kind == "erf":
        scaled = graph.arithmetic("div", x, number(graph, "root", x, 2**0.5, 2.0))
        gate = graph.call("erf", "{0}.erf()", scaled)
    elif kind == "tanh":
        cube = graph.call("pow", f"{{0}} ** {graph.vary('power', 3, 2)}", x)
        cubic = graph.arithmetic("mul", cube, number(graph, "cubic", x, 0.044715, 0.1))
        inner = graph.arithmetic("add", twin(graph, "other_summand", x), cubic)
        gate = graph.call("tanh", "{0}.tanh()", graph.arithmetic("mul", inner, number(graph, "slope", x, 0.79788456)))
    else:
        scaled = graph.arithmetic("mul", x, number(graph, "slope", x, 1.702, -1.0)) if graph.pick(0, 1) else x
        gate = graph.call(kind, f"{F}.{kind}({{0}})", scaled)
    factor = twin(graph, "other_factor", x)
    if kind in ("erf", "tanh"):
        gate = graph.arithmetic("add", gate, number(graph, "one", x, 1.0, 2.0))
        factor = graph.arithmetic("mul", factor, number(graph, "half", x, 0.5, 0.25))
    return finished(graph, f"{kind}_gate", graph.arithmetic("mul", factor, gate))


def image(graph: Builder) -> Value:
    dims, channels = graph.vary("dims", 2, 1, 3), graph.pick(2, 4, 8)
    return graph.input((graph.pick(1, 2), channels, *(4 if dims < 3 else 3,) * dims))


def convolved(graph: Builder, x: Value) -> Value:
    dims, channels = x.rank - 2, graph.pick(4, 2, 8)
    kernel, padding, stride = graph.pick(1, 2), graph.vary("padding", 0, 1), graph.vary("stride", 1, 2)
    groups = graph.vary("groups", 1, 2)
    weight = graph.constant((channels, x.shape[1] // groups, *(kernel,) * dims), low=-1, high=1)
    bias = [graph.constant((channels,))] if graph.pick(False, True) else []
    template = f"{F}.conv{dims}d({{0}}, {{1}}, {'{2}' if bias else None}, {stride}, {padding}, 1, {groups})"
    sizes = [(size + 2 * padding - kernel) // stride + 1 for size in x.shape[2:]]
    return graph.call("conv", template, x, weight, *bias, shape=(x.shape[0], channels, *sizes))


def batch_normed(graph: Builder, x: Value) -> Value:
    mean, variance, gain, bias = (graph.constant(x.shape[1:2], x.dtype, low=low) for low in (-3, 0.5, -3, -3))
    template = f"{F}.batch_norm({{0}}, {{1}}, {{2}}, {{3}}, {{4}}, eps={graph.vary('eps', 1e-5, 0.5)})"
    return graph.call("batch_norm", template, x, mean, variance, gain, bias, shape=x.shape)


@strategy
def after_convolution(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    y = convolved(graph, image(graph))
    for at in range(graph.pick(1, 2, 3)):
        follower = graph.pick("add", "mul", "batch_norm", "activation", "residual")
        if follower in ("add", "mul"):
            y = graph.arithmetic(follower, y, beside(graph, f"{follower}{at + 1}", y, axis=1))
        elif follower == "batch_norm":
            y = batch_normed(graph, y)
        else:
            y = activation(graph, y) if follower == "activation" else with_tensor(graph, y)
    return finished(graph, "after_conv", y)


@strategy
def after_padding(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    x = image(graph)
    dims = x.rank - 2
    before, after = graph.vary("widths", (1, 1), (0, 1), (2, 0), (-1, 1))
    mode = graph.vary("mode", "constant", "reflect", "replicate")
    value = graph.vary("value", 0.0, 1.0, 1e-9) if mode == "constant" else None
    shape = (*x.shape[:2], *(size + before + after for size in x.shape[2:]))
    x = graph.call("pad", f"{F}.pad({{0}}, {(before, after) * dims}, {mode!r}, {value})", x, shape=shape)
    kind = graph.pick("conv", "max_pool", "avg_pool")
    if kind == "conv":
        return finished(graph, "pad_conv", convolved(graph, x))
    kernel, stride, padding = graph.pick(2, 3), graph.pick(1, 2), graph.vary("padding", 0, 1)
    arguments = f"{kernel}, {stride}, {padding}, ceil_mode={graph.vary('ceil_mode', False, True)}"
    if kind == "avg_pool":
        arguments += f", count_include_pad={graph.vary('count_include_pad', True, False)}"
    # Nothing follows the pool, so its shape need not be known.
    return graph.finish(f"pad_{kind}", graph.call(kind, f"{F}.{kind}{dims}d({{0}}, {arguments})", x))


def factor_of_product(graph: Builder, side: str, x: Value) -> Value:
    """Transpose or scale one side of a matrix product, or leave it."""
    change = graph.pick("none", "transpose", "scale")
    if change == "transpose":
        return permutation(graph, x) if graph.vary(f"{side}_any_order", False, True) else graph.transposed(x)
    if change == "scale":
        return graph.arithmetic(graph.pick("mul", "div"), x, number(graph, f"{side}_scale", x, 2.0, -0.5))
    return x


@strategy
def around_product(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    size, dtype = graph.pick(2, 3), floats(graph)
    left = graph.input((size,) * graph.vary("left_rank", 2, 1, 3, 4), dtype)
    right = graph.pick(graph.input, graph.constant)((size,) * graph.vary("right_rank", 2, 1, 3, 4), dtype)
    y = graph.matmul(factor_of_product(graph, "left", left), factor_of_product(graph, "right", right))
    for at in range(graph.pick(1, 2, 0)):
        follower = graph.pick("add", "scale", "activation", "transpose", "batch_norm")
        if follower == "add" and y.rank:
            y = graph.arithmetic("add", y, beside(graph, f"bias{at + 1}", y), swapped=graph.pick(False, True))
        elif follower == "scale":
            y = graph.arithmetic(graph.pick("mul", "div"), y, number(graph, f"scale{at + 1}", y, 2.0, -0.5))
        elif follower == "batch_norm" and y.rank > 1:
            y = batch_normed(graph, y)
        else:
            y = graph.transposed(y) if follower == "transpose" else activation(graph, y)
    return finished(graph, "product", y)


@strategy
def attention(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    shape = graph.pick((2, 2, 2), (1, 2, 3, 3), (2, 2, 2, 2))
    query, key, value = (graph.input(shape, low=-1, high=1) for _ in range(3))
    key = permutation(graph, key) if graph.vary("any_order", False, True) else graph.transposed(key)
    scores = graph.matmul(query, key)
    scores = graph.arithmetic(graph.pick("div", "mul"), scores, number(graph, "scale", scores, 2.0, -1.0))
    if graph.pick(False, True):
        scores = graph.arithmetic("add", scores, beside(graph, "mask", scores))
    weights = graph.call("softmax", f"{{0}}.softmax({graph.vary('axis', -1, -2, 0)})", scores)
    return finished(graph, "attention", graph.matmul(weights, value))


@strategy
def between_transposes(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    x = permutation(graph, graph.input(graph.pick((2, 3, 4), (2, 2, 2), (1, 2, 3, 1), (2, 3))))
    y = ordinary(graph, x, graph.pick(1, 2))
    return finished(graph, "transposes", permutation(graph, y) if y.rank > 1 else y)


@strategy
def casts(draw: DrawFn) -> Draw:
    graph = Builder(draw)
    dtypes = ("float32", "int64", "int32", "bool", "float16", "float64", "int8")
    first = graph.pick(*dtypes)
    # The range reaches past what the narrow integers hold. Casting a float that far is undefined.
    x = graph.input(square(graph), first, **({"low": -300, "high": 300} if first in ("int64", "int32") else {}))
    for _ in range(graph.pick(2, 3)):
        x = graph.cast(x, graph.pick(first, *dtypes))
        if graph.rarely():
            x = permutation(graph, x)
    return finished(graph, "casts", x)


@strategy
def almost_nothing(draw: DrawFn) -> Draw:
    """Draw calls that do nothing, or undo each other, or nearly so."""
    graph = Builder(draw)
    x = graph.input(square(graph), graph.vary("dtype", "float32", "float64", "int64", "int32"), nonzero=True)
    kind = graph.pick("neutral", "reciprocal", "bounds", "negated_choice", "repeated")
    if kind == "neutral":
        operator = graph.pick("add", "mul", "sub", "div")
        neutral = int(operator in ("mul", "div"))
        held = graph.vary("number", float(neutral), *NEARLY[neutral])
        constant = graph.constant((1,) * graph.pick(0, 1, x.rank + 1), values=(held,))
        inner = graph.call("neg", "-{0}", x)
        y = graph.arithmetic(operator, inner, constant, swapped=graph.vary("number_first", False, True))
        y = graph.call("abs", "{0}.abs()", y) if graph.rarely() else graph.call("neg", "-{0}", y)
    elif kind == "reciprocal":
        one = graph.constant(
            (1,) * graph.vary("one_rank", 0, 1, x.rank + 1), x.dtype, values=(graph.vary("one", 1, 2),)
        )
        template = "{0} / {1}" if x.is_float else 'torch.div({0}, {1}, rounding_mode="trunc")'
        inverse = graph.call("div", template, one, x)
        y = graph.arithmetic("mul", inverse, graph.input(x.shape, x.dtype), swapped=graph.pick(False, True))
    elif kind == "bounds":
        bounds = ("{0}.relu()", "{0}.clamp(-1, 2)", "{0}.clamp(1, 2)", "{0}.clamp(-2, -1)", "{0}.clamp(max=-1)")
        y = graph.call("bound", graph.pick(*bounds), graph.call("bound", graph.pick(*bounds), x))
    elif kind == "negated_choice":
        negated = graph.call("not", "~{0}", graph.input(x.shape, "bool"))
        y = graph.call("where", "torch.where({0}, {1}, {2})", negated, x, beside(graph, "other", x))
    else:
        x = x if x.is_float else graph.cast(x, "float32")
        y = graph.arithmetic("sub", with_number(graph, x), with_number(graph, x))
    return finished(graph, kind, y)


@strategy
def parts(draw: DrawFn) -> Draw:
    """Draw several parts of one tensor, which an optimizer may take for a split, a slice or the whole."""
    graph = Builder(draw)
    x = graph.input(square(graph))
    axis = graph.pick(-1, x.rank - 1, x.rank - 2)
    size, before, after = x.shape[axis], x.shape[: axis % x.rank], x.shape[axis % x.rank + 1 :]
    places = graph.vary("places", tuple(range(size)), tuple(range(size))[::-1], (0, -1), (0, 0), tuple(range(-size, 0)))
    kind, pieces = graph.pick("select", "narrow", "index", "range"), []
    for place in places:
        if kind == "select":
            pieces.append(graph.call(kind, f"{{0}}.select({axis}, {place})", x, shape=(*before, *after)))
        elif kind == "narrow":
            pieces.append(graph.call(kind, f"{{0}}.narrow({axis}, {place}, 1)", x, shape=(*before, 1, *after)))
        elif kind == "index":
            index = graph.constant((1,), "int64", values=(place,))
            template = f"{{0}}[{':, ' * len(before)}{{1}}]"
            pieces.append(graph.call(kind, template, x, index, shape=(*before, 1, *after), dtype=x.dtype))
    if kind == "range":
        steps = graph.vary("range", "0, {n}", "{n} - 1, -1, -1", "-{n}, 0", "0, {n}, 2", "-1, {n} - 1")
        # Only an elementwise call follows, so the shape need not be known.
        template = f"{{0}}[{':, ' * len(before)}torch.arange({steps.format(n=f'{{0}}.shape[{axis}]')})]"
        pieces.append(graph.call(kind, template, x))
    return graph.finish(f"parts_by_{kind}", *(graph.call("neg", "-{0}", piece) for piece in pieces))
