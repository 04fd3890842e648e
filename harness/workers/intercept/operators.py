"""Standing between eager and each operator that it runs."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import traceback
from typing import Any, Callable, Iterable, Iterator, NamedTuple

import torch

from harness.workers.process import failures

_ARITHMETIC = ("add", "sub", "mul", "div", "truediv", "pow", "matmul")
_DRAWING_METHODS = ("uniform", "exponential", "random", "cauchy", "geometric", "log_normal")  # which have no function


class TorchCall(NamedTuple):
    """One call of an operator, which has not been made yet."""

    name: str  # as ATen spells it, without the underscores at either end
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    in_place: bool = False  # it writes into its first argument

    def make(self) -> Any:
        return self.function(*self.arguments, **self.keywords)

    def argument(self, position: int, name: str, default: Any) -> Any:
        return self.arguments[position] if position < len(self.arguments) else self.keywords.get(name, default)


# It is given a call, makes it or another in its place, and returns the result.
Interceptor = Callable[[TorchCall], Any]


def is_our_own(error: Exception) -> bool:
    """Say whether an interceptor's own code raised, and not an operator that it called, nor the model."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_code.co_filename == __file__ or isinstance(frame.f_locals.get("self"), torch.nn.Module):
            return False
        if failures.is_ours(frame.f_code.co_filename):
            return True
    return False


def intercepted(interceptor: Interceptor) -> Any:
    """A context in which every operator goes through `interceptor`, those of scripted modules included."""
    try:
        mode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
    except (ImportError, AttributeError):
        return by_replacing_functions(interceptor)

    class Intercepting(mode):
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or the first call would import dynamo, which takes seconds

        def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            name = function.__name__.partition(".")[0]
            return interceptor(TorchCall(name.strip("_"), function, tuple(arguments), keywords or {}, _writes(name)))

    return Intercepting() if hasattr(mode, "__enter__") else Intercepting.push()


def by_replacing_functions(interceptor: Interceptor) -> Any:
    """Wrap torch's own functions and methods, where the dispatcher takes no mode: before 1.12, or in `torch.cond`."""
    native = [name for home in (torch._C._VariableFunctions, torch._C._nn) for name in dir(home) if name[0] != "_"]
    spellings = {name: name for name in (*native, *(f"{name}_" for name in (*native, *_DRAWING_METHODS)))}
    spellings.update({f"__{side}{name}__": name for name in _ARITHMETIC for side in ("", "r")})
    spellings.update({f"__i{name}__": f"{name}_" for name in _ARITHMETIC})
    # Recurrent layers and some functions reach their kernels through a module of its own, which has moved once.
    proxies = [sys.modules[name] for name in ("torch._VF", "torch.nn._VF") if name in sys.modules]
    places = [
        (home, spelling, name)
        for home in (torch, torch.Tensor, torch._C._nn, torch.nn.functional, *proxies)
        for spelling, name in spellings.items()
        if _is_native(getattr(home, spelling, None))
    ]
    return replaced(places, interceptor)


def in_front(interceptor: Interceptor) -> Any:
    """Like `intercepted`, but sure to get each call before any interceptor that is already there, and only once."""
    return by_replacing_functions(interceptor) if hasattr(torch.add, "replaces") else intercepted(interceptor)


def _is_native(function: Any) -> bool:
    while hasattr(function, "replaces"):
        function = function.replaces
    return type(function).__name__ in ("builtin_function_or_method", "method_descriptor")


@contextlib.contextmanager
def replaced(places: Iterable[tuple[Any, str, str]], interceptor: Interceptor) -> Iterator[None]:
    """Send the outermost calls of some attributes to `interceptor`. Each has its owner, its spelling and a name."""
    busy: list[bool] = []

    def wrapped(name: str, function: Any) -> Any:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            if busy:
                return function(*arguments, **keywords)
            busy.append(True)
            try:
                return interceptor(TorchCall(name.strip("_"), function, arguments, keywords, _writes(name)))
            finally:
                busy.pop()

        vars(wrapper)["replaces"] = function
        return wrapper

    with contextlib.ExitStack() as undoing:
        for home, spelling, name in places:
            if spelling in vars(home):
                undoing.callback(setattr, home, spelling, vars(home)[spelling])
            else:
                undoing.callback(delattr, home, spelling)
            setattr(home, spelling, wrapped(name, getattr(home, spelling)))
        yield


def tensors_among(values: Iterable[Any]) -> list[Any]:
    """Return the tensors among an operator's arguments or results, where a list holds no further lists."""
    members = [member for value in values for member in (value if isinstance(value, (tuple, list)) else [value])]
    return [member for member in members if isinstance(member, torch.Tensor)]


def memory_of(tensor: Any) -> int:
    """Return the address that a tensor shares with its views."""
    if tensor.layout != torch.strided or getattr(tensor, "is_nested", False) or not tensor.numel():
        return 0
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def _writes(name: str) -> bool:
    return name.endswith("_")
