"""A draw is what a strategy returns: one call of torch or a program, which can be written out as a model function."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.files import digest
from harness.search.programs import Program
from harness.search.tensors import Tensor

IMPORTS = "import torch\n\n\n"
GROWTH = 3  # the second example adds this much to each dynamic axis
_POSITIONAL = "xyzuvw"
_WEIGHTS = """\
    for at, weight in enumerate(model.parameters()):
        weight.data = torch.arange(weight.numel()).add(at + 1.0).sin().reshape(weight.shape).to(weight.dtype)
"""


class Code(Struct, frozen=True):
    """An argument that is Python source, such as `torch.float64`."""

    text: str


class Draw(Struct, frozen=True, kw_only=True):
    name: str  # of the operator, or of a program's pattern
    forward: str  # the expression that the model returns
    tensors: tuple[tuple[str, Tensor], ...]
    options: tuple[tuple[str, str], ...]  # each named argument that was given, and its value in short
    layer: str = ""  # the expression that makes `self.layer`
    dynamic: tuple[int, ...] = ()  # the axes of the first tensor that differ in a second example
    program: Program | None = None  # whose statements come before `forward`

    def running(self, program: Program) -> "Draw":
        """Put a part of the draw's program in its place."""
        dynamic = self.dynamic if program.tensors[0] == self.tensors[0] else ()
        forward = ", ".join(program.outputs)
        return replace(self, forward=forward, tensors=program.tensors, program=program, dynamic=dynamic)

    def output(self, index: int) -> "Draw":
        """Keep only this one of the call's results."""
        return replace(self, forward=f"{self.forward}[{index}]")

    def resized(self, axes: Iterable[int]) -> "Draw":
        """Make these axes of the first tensor dynamic, except at sizes 0 and 1, which dynamo is known to freeze."""
        return replace(self, dynamic=tuple(axis for axis in axes if self.tensors[0][1].shape[axis] > 1))

    def noting(self, **facts: bool) -> "Draw":
        """Add the facts that are true to the draw's label. This is for what no argument shows."""
        return replace(self, options=(*self.options, *((name, "True") for name, holds in facts.items() if holds)))

    def finite(self) -> "Draw":
        return replace(self, tensors=tuple((name, replace(tensor, non_finite=None)) for name, tensor in self.tensors))

    @property
    def operator(self) -> str:
        """Return a name that the operator's 1-d, 2-d and 3-d forms share."""
        return re.sub(r"[123]d$", "", self.name)

    @property
    def label(self) -> str:
        """Return the text that expectations match, such as `max_pool2d[kernel_size=2,ceil_mode=True,float16]`."""
        details = ",".join([*(f"{name}={value}" for name, value in self.options), *self._data_traits])
        return f"{self.name}[{details}]" + (f": {' '.join(self.program.operators)}" if self.program else "")

    @property
    def traits(self) -> frozenset[str]:
        """Return the parts of the label, with each number reduced to whether it is negative."""
        found = set(self._data_traits)
        for name, value in self.options:
            if not re.match(r"-?\d", value):
                found.add(f"{name}={value}")
            elif re.search(r"(^|x)-", value):
                found |= {name, f"{name}<0"}
            else:
                found.add(name)
        return frozenset(found)

    @property
    def size(self) -> tuple[int, ...]:
        """Return a sort key that puts simpler draws first."""
        calls = len(self.program.steps) if self.program else 1
        return calls, len(self.traits), sum(tensor.size for _, tensor in self.tensors), len(self._body)

    @property
    def function(self) -> str:
        """Return a name for the model function that no other draw has."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|\W+", "_", self.name, flags=re.ASCII).lower().lstrip("_0123456789")
        return f"{words[:60] or 'model'}_{digest(self._body)[:8]}"

    @property
    def source(self) -> str:
        """Return the source of a model function that needs only IMPORTS."""
        return f"def {self.function}():\n{self._body}"

    @property
    def _data_traits(self) -> list[str]:
        found = [trait for _, tensor in self.tensors for trait in tensor.traits]
        if self.dynamic:
            found.append("dynamic")
        return list(dict.fromkeys(found))

    @property
    def _body(self) -> str:
        inputs = {name: tensor for name, tensor in self.tensors if not tensor.constant}
        members = [f"self.layer = {self.layer}"] if self.layer else []
        members += [
            f'self.register_buffer("{name}", {tensor.source(" " * 12)})'
            for name, tensor in self.tensors
            if tensor.constant
        ]
        lines = ["class Model(torch.nn.Module):"]
        if members:
            lines += ["    def __init__(self):", *(f"        {line}" for line in ["super().__init__()", *members]), ""]
        lines += [f"    def forward({', '.join(['self', *inputs])}):"]
        lines += [f"        {line}" for line in (self.program.statements if self.program else ())]
        lines += [f"        return {self.forward}", ""]
        lines += [f"{name} = {tensor.source(' ' * 4)}" for name, tensor in inputs.items()]
        examples = [list(inputs)]
        if self.dynamic:
            name, first = self.tensors[0]
            shape = tuple(size + GROWTH * (axis in self.dynamic) for axis, size in enumerate(first.shape))
            lines.append(f"larger = {replace(first, shape=shape).source(' ' * 4)}")
            examples.append(["larger" if other == name else other for other in inputs])
        returned = ", ".join(names[0] if len(names) == 1 else f"({', '.join(names)})" for names in examples)
        text = "".join(f"    {line}\n" if line else "\n" for line in lines)
        if self.layer:
            return f"{text}    model = Model()\n{_WEIGHTS}    return model, {returned}\n"
        return f"{text}    return Model(), {returned}\n"


def call(function: str, /, *tensors: Tensor, **keywords: object) -> Draw:
    """Draw `torch.FUNCTION(*tensors, **keywords)`. A keyword that is None is left out."""
    return _called(function.rpartition(".")[2], f"torch.{function}", tensors, keywords)


def functional(function: str, /, *tensors: Tensor, **keywords: object) -> Draw:
    """Draw a call of a function in `torch.nn.functional`, as `call` does for `torch`."""
    return call(f"nn.functional.{function}", *tensors, **keywords)


def layer(kind: str, /, **options: object) -> Callable[..., Draw]:
    """Draw `torch.nn.KIND(**options)` with varied weights. Call the result with the layer's inputs."""

    def applied(*tensors: Tensor, **keywords: object) -> Draw:
        drawn = _called(kind, "self.layer", tensors, keywords)
        made = _called(kind, f"torch.nn.{kind}", (), options)
        dtype = next((tensor.dtype for _, tensor in drawn.tensors if tensor.is_float), "float32")
        cast = "" if dtype == "float32" else f".to(torch.{dtype})"
        return replace(drawn, layer=made.forward + cast, options=made.options + drawn.options)

    return applied


def expression(name: str, template: str, /, **arguments: object) -> Draw:
    """Draw any other Python expression, with each `{argument}` of the template filled in."""
    return _draw(name, template.format(**{key: _spelt(key, value) for key, value in arguments.items()}), {}, arguments)


def of_program(name: str, program: Program, varied: Mapping[str, object]) -> Draw:
    options = tuple((detail, _short(value)) for detail, value in varied.items())
    return Draw(name=name, forward="", tensors=program.tensors, options=options).running(program)


def _called(name: str, callee: str, tensors: Sequence[Tensor], keywords: Mapping[str, object]) -> Draw:
    positional = dict(zip(_POSITIONAL[: len(tensors)], tensors, strict=True))
    arguments = [_spelt(key, value) for key, value in positional.items()]
    arguments += [f"{key}={_spelt(key, value)}" for key, value in keywords.items() if value is not None]
    return _draw(name, f"{callee}({', '.join(arguments)})", positional, keywords)


def _draw(name: str, forward: str, positional: Mapping[str, Tensor], named: Mapping[str, object]) -> Draw:
    tensors = tuple((key, value) for key, value in (*positional.items(), *named.items()) if isinstance(value, Tensor))
    if all(tensor.constant for _, tensor in tensors) and tensors:
        raise ValueError(f"{name} has no input: all its tensors are constants")
    options = tuple((key, _short(value)) for key, value in named.items() if value is not None)
    return Draw(name=name, forward=forward, tensors=tensors, options=options)


def _spelt(name: str, value: object) -> str:
    if isinstance(value, Tensor):
        return f"self.{name}" if value.constant else name
    if isinstance(value, Code):
        return value.text
    if isinstance(value, (tuple, list)):
        comma = "," if len(value) == 1 else ""
        return f"({', '.join(_spelt(name, member) for member in value)}{comma})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or isinstance(value, (bool, int, float, str)):
        return f'"{value}"' if isinstance(value, str) and re.fullmatch(r"[\w-]*", value) else repr(value)
    raise TypeError(f"{name} is a {type(value).__name__}, which cannot be written into a model function")


def _short(value: object) -> str:
    if isinstance(value, Tensor):
        return "constant" if value.constant else "tensor"
    if isinstance(value, (tuple, list)):
        return "x".join(map(_short, value))
    return value.text.removeprefix("torch.") if isinstance(value, Code) else str(value)
