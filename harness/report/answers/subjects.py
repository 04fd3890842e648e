"""Say which torch call a case or a swept sample makes.

A sample's call is its operator. A case's is read from its source: the one layer that it builds, or the call that its
`Function` consists of. A case that makes several calls is about the one that its name starts with, or else about none:
a network's failure is not laid to each of its layers.
"""

import ast
import functools
import re
from typing import NamedTuple

from harness.results.records import CaseRecord, Cell

_SPACES = r"nn\.functional|torch\.ops\.aten|torch|linalg|fft|special|_?masked|sparse|signal\.windows"
_METHODS = re.compile(  # which `torch` does not have as functions
    r".*_|new_.*|m?[TH]|bfloat16|bool|byte|c?(double|float|half)|char|int|long|short|contiguous|item|repeat|unfold"
    r"|expand|view|to|(expand|view|reshape)_as|to_sparse|sum_to_size"
)
_LAYER = re.compile(r"(?:torch\.)?(?:(?:F|nn\.functional)\.(?P<function>\w+)|nn\.(?P<module>[A-Z]\w*))")
_CONTAINERS = {"nn.Module", "nn.Sequential", "nn.ModuleList", "nn.ModuleDict", "nn.Parameter"}
_OPERATORS = {ast.FloorDiv: "floor_divide", ast.Div: "true_divide", ast.RShift: "bitwise_right_shift"}
_TABLES = {"POOLS": "nn.MaxPool{}d"}  # constants of the catalogue, which a case's source leaves out


class TorchCall(NamedTuple):
    name: str  # as a user writes it: "F.interpolate", "nn.GroupNorm", "torch.cumsum" or "Tensor.resize_"
    arguments: tuple[str, ...] = ()  # a case's keyword arguments whose values its source shows, as "mode='bilinear'"


def torch_call(cell: Cell, record: CaseRecord | None) -> str:
    """Return the torch call that a cell is about, or its case's name if it is about no one call."""
    call = call_of(cell, record)
    return call.name if call else cell.function


def call_of(cell: Cell, record: CaseRecord | None) -> TorchCall | None:
    if cell.swept:
        return TorchCall(split_operator(cell.function)[0])
    return _of_source(cell.case, record.source) if record and record.source else None


@functools.cache
def split_operator(operator: str) -> tuple[str, str]:
    """Return the call and the variant that an OpInfo's name holds, such as "F.pad" and "reflect"."""
    match = re.fullmatch(rf"(?:({_SPACES})\.)?([^.]*)\.?(.*)", operator, re.DOTALL)
    assert match
    space, name, variant = match.groups()
    if not space:
        return _function_or_method(name), variant
    if space == "nn.functional":
        return f"F.{name}", variant
    return f"torch.{space}.{name}".replace("torch.torch.", "torch."), variant


def parameters(case: str) -> dict[str, str]:
    """Return the parameters in a case's name, such as the mode of "pad[mode=reflect]"."""
    return dict(re.findall(r"(\w+)=([^,\]]*)", case.partition("[")[2]))


def folded(name: str) -> str:
    """Drop case, underscores and hyphens, as the search does. An in-place method keeps its last underscore."""
    in_place = name.endswith("_") and not name.endswith("__")
    return re.sub(r"[_\- ]", "", name.lower()) + ("_" if in_place else "")


def _function_or_method(name: str) -> str:
    return f"Tensor.{name}" if _METHODS.fullmatch(name) else f"torch.{name}"


@functools.lru_cache(maxsize=4096)
def _of_source(case: str, source: str) -> TorchCall | None:
    name, given = case.partition("[")[0], parameters(case)
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    function = _definition(module, name)
    if function is None:
        return None
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    layers = [layer for node in nodes if (layer := _layer(node, given))]
    own_classes = {node.name for node in module.body if isinstance(node, ast.ClassDef)}
    is_network = bool(_CONTAINERS.intersection(layers)) or any(
        isinstance(node, ast.Name) and node.id in own_classes for node in nodes
    )
    body = _wrapped(function, nodes)
    if len(set(layers)) == 1 and not is_network:
        chosen: str | None = layers[0]
    else:
        inside = [call for node in (ast.walk(body) if body else ()) if (call := _tensor_call(node))]
        named = [call for call in (*layers, *inside) if _starts_with(name, call)]
        chosen = max(named, key=len) if named else _sole_call(body, given)
    if chosen is None:
        return None
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    own = [call for call in calls if chosen in (_layer(call.func, given), _tensor_call(call))]
    return TorchCall(chosen, _keywords(own[0], function, given) if len(own) == 1 else ())


def _definition(scope: ast.Module | ast.FunctionDef, name: str) -> ast.FunctionDef | None:
    return next((node for node in scope.body if isinstance(node, ast.FunctionDef) and node.name == name), None)


def _layer(node: ast.AST, given: dict[str, str]) -> str | None:
    if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and node.value.id in _TABLES:
        return _TABLES[node.value.id].format(given.get(ast.unparse(node.slice), ast.unparse(node.slice)))
    if isinstance(node, ast.Attribute) and (match := _LAYER.fullmatch(ast.unparse(node))):
        return f"F.{match['function']}" if match["function"] else f"nn.{match['module']}"
    return None


def _tensor_call(node: ast.AST) -> str | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return _named(node.func)
    return None


def _named(node: ast.Attribute) -> str:
    written = ast.unparse(node)
    return written if re.fullmatch(r"torch(\.\w+)+", written) else _function_or_method(node.attr)


def _wrapped(function: ast.FunctionDef, nodes: list[ast.AST]) -> ast.AST | None:
    """Return what the case's `Function(...)` computes. The rest of a case only makes its inputs."""
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "Function" and node.args:
            wrapped = node.args[0]
            if isinstance(wrapped, ast.Name):
                return _definition(function, wrapped.id)
            return wrapped.body if isinstance(wrapped, ast.Lambda) else wrapped
    return None


def _sole_call(body: ast.AST | None, given: dict[str, str]) -> str | None:
    """Return the call that is all of a function."""
    match body:
        case ast.Attribute():
            return _named(body)
        case ast.Call(func=ast.Name(id="getattr"), args=[ast.Name(id="torch"), ast.Name(id=name)]) if name in given:
            return f"torch.{given[name]}"
        case ast.BinOp(left=ast.Name(), right=ast.Name() | ast.Constant()) if type(body.op) in _OPERATORS:
            return f"torch.{_OPERATORS[type(body.op)]}"
        case ast.Call(func=ast.Attribute(value=ast.Name())):
            is_alone = sum(isinstance(node, ast.Call) for node in ast.walk(body)) == 1
            return _tensor_call(body) if is_alone else None
    return None


def _starts_with(case: str, call: str) -> bool:
    """Say whether a case's first words are a call's name: max_pool_ceil starts with MaxPool2d, and not with ma."""
    words = case.split("_")
    wanted = folded(call.rpartition(".")[2]).rstrip("_")
    starts = {"".join(words[:count]).lower() for count in range(1, len(words) + 1)}
    return not starts.isdisjoint({wanted, re.sub(r"[123]d$", "", wanted)})


def _keywords(call: ast.Call, function: ast.FunctionDef, given: dict[str, str]) -> tuple[str, ...]:
    found: dict[str, str] = {}
    for keyword in call.keywords:
        if keyword.arg is None:  # **options, which are the parameters that the case does not take by name
            taken = {argument.arg for argument in function.args.args}
            found |= {name: _literal(value) for name, value in given.items() if name not in taken}
        elif isinstance(keyword.value, ast.Name) and keyword.value.id in given:
            found[keyword.arg] = _literal(given[keyword.value.id])
        elif not any(isinstance(node, ast.Name) for node in ast.walk(keyword.value)):
            found[keyword.arg] = ast.unparse(keyword.value)
    return tuple(f"{name}={value}" for name, value in found.items())


def _literal(parameter: str) -> str:
    """Write a parameter as Python does. A case's name shows a string without its quotes."""
    return parameter if re.fullmatch(r"True|False|None|-?[\d.]+(e-?\d+)?", parameter) else repr(parameter)
