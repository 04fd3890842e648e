"""Reading and writing at indices that may be negative or repeated, and padding or rolling by computed amounts."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import torch

from harness.workers.fixes.equivalents.sizes import fixed_size, size_of


def index(input: Any, indices: Sequence[Any]) -> Any:
    return subscript(input, tuple(slice(None) if positions is None else positions for positions in indices))


def subscript(input: Any, key: Any) -> Any:
    """Make negative indices positive. TorchScript's exporter adds several up to one, which is wrong for those."""
    parts = key if isinstance(key, tuple) else (key,)
    tensors = [part for part in parts if torch.is_tensor(part)]
    if not tensors or any(part.dtype in (torch.bool, torch.uint8) for part in tensors):
        raise NotImplementedError
    places, axis = [], 0
    for at, part in enumerate(parts):
        places.append(torch.where(part < 0, part + size_of(input, axis), part) if torch.is_tensor(part) else part)
        later = sum(other is not None for other in parts[at + 1 :])
        axis = input.dim() - later if part is ... else axis + (part is not None)
    return input[tuple(places)]


def index_put(input: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> Any:
    """Add up what goes to one place, by a scatter into the flattened tensor. It also broadcasts the values."""
    flat = input.reshape(-1)
    places = _places_at(torch.arange(size_of(flat, 0)).reshape_as(input), indices)
    values = values.to(input.dtype).expand_as(places).reshape(-1)
    places = places.reshape(-1)
    return (flat.scatter_add(0, places, values) if accumulate else flat.scatter(0, places, values)).reshape_as(input)


def _places_at(places: Any, indices: Sequence[Any]) -> Any:
    is_masked = any(positions is not None and positions.dtype == torch.bool for positions in indices)
    return places[tuple(indices)] if is_masked else index(places, indices)


def index_put_in_place(input: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> Any:
    return input.copy_(index_put(input, indices, values, accumulate))


def index_add(input: Any, dim: int, index: Any, source: Any, alpha: Any = 1) -> Any:
    """Add by a scatter, which counts an index as often as it is repeated."""
    places = index.long().reshape(-1, *[1] * (input.dim() - 1 - dim % input.dim())).expand_as(source)
    return input.scatter_add(dim, places, source if alpha == 1 else source * alpha)


def index_add_in_place(input: Any, dim: int, index: Any, source: Any, alpha: Any = 1) -> Any:
    return input.copy_(index_add(input, dim, index, source, alpha))


def put(input: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    return index_put(input.reshape(-1), [index.reshape(-1)], source.reshape(-1), accumulate).reshape_as(input)


def put_in_place(input: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    return input.copy_(put(input, index, source, accumulate))


def squeeze(input: Any, dim: Any) -> Any:
    """Leave out the axes that are not 1, which torch passes over and ONNX refuses."""
    axes = {axis % max(input.dim(), 1) for axis in ([dim] if isinstance(dim, int) else dim)}
    values = input
    for axis in reversed(range(input.dim())):
        if axis in axes and input.shape[axis] == 1:
            values = values.squeeze(axis)
    return values


def masked_select(input: Any, mask: Any) -> Any:
    input, mask = torch.broadcast_tensors(input, mask)
    return input.reshape(-1)[mask.reshape(-1)]


def scatter_reduce(input: Any, dim: int, index: Any, src: Any, reduce: str, include_self: bool = True) -> Any:
    """The exporters only get a reduction right that starts from the tensor's own values, and never the mean."""
    if not input.is_floating_point() or (include_self and reduce != "mean"):
        raise NotImplementedError
    zeros = torch.zeros_like(input)
    counts = zeros.scatter_reduce(dim, index, torch.ones_like(src), "sum")
    start = input if include_self else zeros + {"prod": 1, "amax": -torch.inf, "amin": torch.inf}.get(reduce, 0)
    found = start.scatter_reduce(dim, index, src, "sum" if reduce == "mean" else reduce)
    return torch.where(counts == 0, input, found / (counts + int(include_self)) if reduce == "mean" else found)


def pad(input: Any, pad: Sequence[Any], mode: str = "constant", value: float | None = None) -> Any:
    """Pad by a gather, since TVM's Pad takes only constant amounts."""
    values = input
    for trailing, (before, after) in enumerate(zip(pad[::2], pad[1::2])):
        axis = values.dim() - 1 - trailing
        size = size_of(input, axis)
        places = torch.arange(size + before + after) - before
        below, above = places < 0, places >= size
        mirrored = torch.where(below, -places, 2 * size - 2 - places)
        sources = {"reflect": mirrored, "circular": torch.where(below, places + size, places - size)}
        values = values.index_select(axis, torch.where(below | above, sources.get(mode, above * (size - 1)), places))
        if mode == "constant":
            values = values.masked_fill((below | above)[(..., *[None] * trailing)], value or 0)
    return values


def constant_pad(input: Any, amounts: Sequence[Any], value: float = 0) -> Any:
    return pad(input, amounts, "constant", value)


def convolve(
    operator: str,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    """Spell out padding="same", which ONNX Runtime refuses beside a dilation."""
    if padding != "same":
        raise NotImplementedError
    gaps = [dilation] if isinstance(dilation, int) else dilation
    totals = [gaps[at % len(gaps)] * (fixed_size(weight, 2 + at) - 1) for at in reversed(range(weight.dim() - 2))]
    padded = torch.nn.functional.pad(input, [side for total in totals for side in (total // 2, total - total // 2)])
    return getattr(torch, operator)(padded, weight, bias, stride, 0, dilation, groups)


def roll(input: Any, shifts: Any, dims: Any = ()) -> Any:
    """TorchScript's exporter does not take a shift modulo the size."""
    shifts, dims = ([given] if isinstance(given, int) else given for given in (shifts, () if dims is None else dims))
    values = input if dims else input.reshape(-1)
    for shift, axis in zip(shifts, dims or [0]):
        size = size_of(values, axis)
        values = values.index_select(axis, (torch.arange(size) - shift).remainder(size))
    return values.reshape_as(input)


def diagonal(input: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    """Pick the elements. The exporters multiply by an identity matrix, which spreads an infinity."""
    first, second = dim1 % input.dim(), dim2 % input.dim()
    rows, columns = fixed_size(input, first), fixed_size(input, second)
    places = [row * columns + row + offset for row in range(rows) if 0 <= row + offset < columns]
    others = [axis for axis in range(input.dim()) if axis not in (first, second)]
    flat = input.permute(*others, first, second).flatten(input.dim() - 2)
    return flat.index_select(input.dim() - 2, torch.tensor(places, dtype=torch.int64))


EQUIVALENTS: dict[str, Any] = {
    "index": index,
    "__getitem__": subscript,
    "index_put": index_put,
    "index_put_": index_put_in_place,
    "index_add": index_add,
    "index_add_": index_add_in_place,
    "put": put,
    "put_": put_in_place,
    "squeeze": squeeze,
    "masked_select": masked_select,
    "scatter_reduce": scatter_reduce,
    "pad": pad,
    "constant_pad_nd": constant_pad,
    "roll": roll,
    "diagonal": diagonal,
    **{name: functools.partial(convolve, name) for name in ("conv1d", "conv2d", "conv3d")},
}
