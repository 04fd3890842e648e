"""The jobs that lay the inner values of someone else's graph beside eager's.

Nothing in such a file says which node comes from which call, so values are paired by their content. Either side has
values that the other lacks, where one operator became several or several became one. So a value only counts as wrong
if neither it nor anything that is computed from it has a partner.
"""

from __future__ import annotations

import collections
import math
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

import numpy as np
import torch

from harness.facts import CaseFunction, Feed
from harness.facts.explain import AddedNoise, Node, NoisyChannels, Parting, Site
from harness.facts.graphs import READS_NO_VALUE
from harness.workers.diagnose.sites import SiteFinder
from harness.workers.fixes.calls import Outermost, can_swap
from harness.workers.fixes.swapping import with_equivalents
from harness.workers.intercept import operators
from harness.workers.model import functions, pytree
from harness.workers.model.examples import Examples
from harness.workers.process import tensors

SAMPLED = 4096  # elements of a tensor, by which noise is measured
LEAST_SNR = 3.0  # in dB, of two values that may be the same one
_DOES_THE_WORK = ("Conv", "MatMul", "Gemm", "Attention", "LSTM", "GRU", "Gather")


class _Computed(NamedTuple):
    """One result of an eager operator that depends on the inputs."""

    operator: str
    call: str  # the outermost torch function that ran it
    site: Site
    array: Any  # None if its elements are all the same, or no output depends on it
    sources: Sequence[int]  # the results that it was computed from
    weights: dict[str, list[Any]]  # that it read, each in the forms that a file may hold


def first(
    case: CaseFunction,
    example: Sequence[Feed],
    nodes: Sequence[Node],
    values: Mapping[str, Feed],
    weights: Sequence[Feed],
    closeness: float,
) -> Parting:
    """`values` are the graph's on this example. Two are the same if they are within `closeness` of their size."""
    computed, graphs = _run(case, example), _graph_values(nodes, values)
    by_size = collections.defaultdict(list)
    for name, array in graphs.items():
        by_size[array.size].append((name, _size_of(array)))
    pairs = [
        (at, name)
        for at, result in enumerate(computed)
        for size in ([_size_of(result.array)] if result.array is not None else ())
        for name, its_size in by_size[result.array.size]
        if abs(its_size - size) <= closeness * size and _are_same(result.array, graphs[name], closeness)
    ]
    made_by = {name: at for at, node in enumerate(nodes) for name in node.outputs}
    feeding = [[made_by[name] for name in node.inputs if name in made_by] for node in nodes]
    right_nodes = _with_ancestors({made_by[name] for _, name in pairs if name in made_by}, feeding)
    right = _with_ancestors({at for at, _ in pairs}, [result.sources for result in computed])
    node = next((at for at, one in enumerate(nodes) if at not in right_nodes and graphs.keys() & one.outputs), None)
    wrong = [result for at, result in enumerate(computed) if at not in right and result.array is not None]
    if not wrong:
        return Parting(node, "", Site(), ())
    result, calls = wrong[0], list(dict.fromkeys(result.call for result in wrong))
    held = [tensors.read(weight) for weight in weights]
    others = [name for name, forms in result.weights.items() if _is_replaced(forms, held, closeness)]
    return Parting(node, result.operator, result.site, others, calls, len(right))


def noise(
    case: CaseFunction,
    example: Sequence[Feed],
    nodes: Sequence[Node],
    values: Mapping[str, Feed],
    channels: NoisyChannels | None,
) -> Sequence[AddedNoise]:
    """Measure the noise at each value that has a partner, and rank the nodes by how much it grows across them.

    The elements of `channels` are known by their values in any layout, and measured apart wherever they are found.
    """
    computed, graphs = _run(case, example), _graph_values(nodes, values)
    traced = _elements_of(channels, computed) if channels else np.zeros(0)
    made_by = {name: at for at, node in enumerate(nodes) for name in node.outputs}
    rounded = {name for node in nodes if node.op_type == "DequantizeLinear" for name in node.outputs}
    shapes = collections.defaultdict(list)
    for name, array in graphs.items():
        shapes[array.size].append((name, _sample(array)))
    ratios = sorted(
        (_noise_ratio(sample, other), at, number, name)
        for at, result in enumerate(computed)
        for sample in ([_sample(result.array)] if result.array is not None else ())
        for number, (name, other) in enumerate(shapes[result.array.size])
    )
    partners: dict[str, tuple[float, Site]] = {}
    nearest: dict[object, float] = {}
    for ratio, at, _, name in ratios:  # two are partners if neither has a much nearer one
        of_eager, of_graph = nearest.setdefault(at, ratio), nearest.setdefault(name, ratio)
        is_near = ratio <= 2 * of_eager or name in rounded  # the value before its rounding is always nearer
        if is_near and ratio == of_graph and ratio < 10 ** (-LEAST_SNR / 10) and name not in partners:
            partners[name] = (max(ratio, _noise_among(traced, computed[at].array, graphs[name])), computed[at].site)
    inherited: dict[str, tuple[float, int | None]] = {}  # the noise at the last partner, and the worker since then
    found = []
    for at, node in enumerate(nodes):
        earlier = [inherited[name] for name in node.inputs if name in inherited]
        before = max((ratio for ratio, _ in earlier), default=0.0)
        workers = (
            [at]
            if any(word in node.op_type for word in _DOES_THE_WORK)
            else [one for _, one in earlier if one is not None]
        )
        for name in node.outputs:
            ratio, site = partners.get(name, (before, Site()))
            inherited[name] = (ratio, None if name in partners else max(workers, default=None))
            if ratio > 1.05 * before and ratio > 1e-10:
                found.append(
                    (
                        ratio - before,
                        AddedNoise(
                            max(workers, default=_before_rounding(at, nodes, made_by)),
                            site,
                            _decibels(before) if before > 1e-10 else None,
                            _decibels(ratio),
                        ),
                    )
                )
    ranked: dict[int, AddedNoise] = {}
    for _, added in sorted(found, key=lambda pair: -pair[0]):
        ranked.setdefault(added.node, added)
    return list(ranked.values())


def _before_rounding(at: int, nodes: Sequence[Node], made_by: Mapping[str, int]) -> int:
    """A quantiser rounds the result of a node for that node's sake, so that is the one to exclude."""
    while nodes[at].op_type in ("QuantizeLinear", "DequantizeLinear") and nodes[at].inputs[0] in made_by:
        at = made_by[nodes[at].inputs[0]]
    return at


def _elements_of(channels: NoisyChannels, computed: Sequence[_Computed]) -> Any:
    """They are taken from this run, since the one that was judged may differ in the last bits."""
    judged = tensors.read(channels.output).astype(np.float32)
    alike = [result.array for result in computed if result.array is not None and result.array.shape == judged.shape]
    output = min(alike, key=lambda array: _noise_ratio(_sample(judged), _sample(array)), default=judged)
    elements = np.unique(np.take(output, list(channels.indices), channels.axis))
    return elements[np.isfinite(elements) & (elements != 0)]


def _noise_among(elements: Any, right: Any, actual: Any) -> float:
    """Return 0 unless the array holds most of these elements, as a few may be in it by chance."""
    if not elements.size or 2 * right.size < elements.size:
        return 0.0
    right, actual = right.reshape(-1), actual.reshape(-1)
    held = elements[np.searchsorted(elements, right).clip(max=elements.size - 1)] == right
    if 2 * np.unique(right[held]).size < elements.size:
        return 0.0
    return _noise_ratio(right[held].astype(np.float64), actual[held].astype(np.float64))


def _run(case: CaseFunction, example: Sequence[Feed]) -> list[_Computed]:
    sites = SiteFinder(case)
    examples = Examples(sites.model, sites.examples)
    values, names = (
        examples.read(example),
        {tensor.data_ptr(): name for name, tensor in sites.model.state_dict().items()},
    )
    computed: list[_Computed] = []
    alive = list(values)  # so that no memory is used twice
    origins: dict[object, int | None] = dict.fromkeys(map(_identity, values))

    def watch(call: operators.TorchCall) -> Any:
        operands, result = operators.tensors_among(call.arguments), call.make()
        if any(_identity(operand) in origins for operand in operands):
            sources = [at for operand in operands for at in [origins.get(_identity(operand))] if at is not None]
            read = [
                one
                for one in operands
                if _identity(one) not in origins and one.is_floating_point() and one.data_ptr() in names
            ]
            weights = {names[one.data_ptr()]: [_floats(one)] for one in read}
            if "batch_norm" in call.name and sources:
                _fold(computed[sources[0]].weights, call)
                weights = {}
            for tensor in operators.tensors_among([result]):
                origins[_identity(tensor)] = len(computed)
                alive.append(tensor)
                array = None if tensor.is_complex() else _floats(tensor)
                computed.append(
                    _Computed(
                        call.name, outermost.name, sites.here(), array if _varies(array) else None, sources, weights
                    )
                )
        return result

    functions.seed(functions.SEED)
    outermost = Outermost()
    with operators.intercepted(watch):
        output = examples.call(
            with_equivalents(sites.model, outermost) if can_swap(sites.model) else sites.model, values
        )
    ends = {
        at for leaf in pytree.output_leaves(output) for at in [origins.get(_identity(leaf.value))] if at is not None
    }
    used = _with_ancestors(ends, [result.sources for result in computed])
    return [result if at in used or not used else result._replace(array=None) for at, result in enumerate(computed)]


def _identity(value: Any) -> object:
    """Old releases of torch hand a view on as another Python object, so a tensor is known by its memory."""
    if isinstance(value, torch.Tensor) and value.layout == torch.strided and value.numel():
        return value.data_ptr(), value.dtype, tuple(value.shape), value.stride()
    return id(value)


def _fold(weights: dict[str, list[Any]], call: operators.TorchCall) -> None:
    """Add the forms that a layer's weights take when the batch normalisation after it is folded into them."""
    gain, shift, mean, variance = (
        _floats(one) if isinstance(one, torch.Tensor) else None for one in call.arguments[1:5]
    )
    epsilon = min(one for one in call.arguments[5:] if isinstance(one, float) and one)
    if mean is None or variance is None:
        return
    scale = (1 if gain is None else gain) / np.sqrt(variance + epsilon)
    for forms in weights.values():
        if len(forms[0]) == len(scale):
            is_bias = forms[0].ndim == 1
            forms.append(
                (forms[0] - mean) * scale + (0 if shift is None else shift) if is_bias else (forms[0].T * scale).T
            )


def _graph_values(nodes: Sequence[Node], values: Mapping[str, Feed]) -> dict[str, Any]:
    """Return the values that depend on the inputs' values."""
    varying = set(values) - {name for node in nodes for name in node.outputs}
    for node in nodes:
        if node.op_type not in READS_NO_VALUE and varying.intersection(node.inputs):
            varying.update(node.outputs)
    arrays = {name: tensors.read(values[name]) for name in values if name in varying}
    return {name: array.astype(np.float32, copy=False) for name, array in arrays.items() if _varies(array)}


def _with_ancestors(found: set[int], sources: Sequence[Sequence[int]]) -> set[int]:
    for at in reversed(range(len(sources))):
        found.update(sources[at] if at in found else ())
    return found


def _is_replaced(forms: Sequence[Any], held: Iterable[Any], closeness: float) -> bool:
    """A weight that the file lacks altogether may have been merged into another, which says nothing."""
    candidates = [weight for weight in held if weight.size == forms[0].size]
    return bool(candidates) and not any(
        _are_same(np.sort(form, None), np.sort(weight, None), closeness) for form in forms for weight in candidates
    )


def _are_same(one: Any, other: Any, closeness: float) -> bool:
    """Arrays of different shapes may be in different layouts, so only their sorted values are compared."""
    one, other = (one, other) if one.shape == other.shape else (np.sort(one, None), np.sort(other, None))
    return bool(np.allclose(other, one, closeness, closeness * _size_of(one), equal_nan=True))


def _size_of(array: Any) -> float:
    """Return the mean size of the values, those of a mask aside."""
    sizes = np.abs(array[np.abs(array) < 1e4])
    return float(sizes.mean(dtype=np.float64)) if sizes.size else 1e4


def _sample(array: Any) -> Any:
    sample = array.reshape(-1)[:: array.size // SAMPLED | 1].astype(np.float64)
    return np.where(np.abs(sample) < 1e4, sample, 0)


def _noise_ratio(right: Any, actual: Any) -> float:
    return float((actual - right) @ (actual - right) / max(right @ right, 1e-300))


def _decibels(ratio: float) -> float:
    return -10 * math.log10(ratio)


def _varies(array: Any) -> bool:
    """An array of one repeated value would be the partner of too many."""
    return array is not None and bool(array.size == 1 or (array.size and (array != array.flat[0]).any()))


def _floats(tensor: Any) -> Any:
    return tensor.detach().float().numpy().copy()
