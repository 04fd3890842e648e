"""The Python source of one export. A worker executes it, and the results show it."""

import json
from collections.abc import Sequence

from harness.facts import Example, Input, Layout
from harness.facts.exports import Abilities
from harness.facts.graphs import Renaming
from harness.graphs.file import GRAPH
from harness.models.export_options import ExportOptions
from harness.results.vocabulary import ExportType


def dynamic_axes(layout: Layout, examples: Sequence[Example]) -> dict[str, dict[int, str]]:
    """Name the axes that differ between examples. Each gets its own name, since two may agree by chance."""
    axes: dict[str, dict[int, str]] = {}
    for index, given in enumerate(layout.inputs):
        for axis, sizes in enumerate(zip(*(example.inputs[index].shape for example in examples), strict=True)):
            if len(set(sizes)) > 1:
                axes.setdefault(given.name, {})[axis] = f"{given.variable}_{axis}"
    return axes


def axes_of_one(layout: Layout, examples: Sequence[Example]) -> dict[str, list[int]]:
    """Return, for each input that has any, the dynamic axes that have size 1 in the first example."""
    shapes = {given.name: tensor.shape for given, tensor in zip(layout.inputs, examples[0].inputs, strict=True)}
    found = {
        name: [axis for axis in axes if shapes[name][axis] == 1]
        for name, axes in dynamic_axes(layout, examples).items()
    }
    return {name: axes for name, axes in found.items() if axes}


def small_axis_warnings(layout: Layout, examples: Sequence[Example]) -> list[str]:
    shapes = {given.name: tensor.shape for given, tensor in zip(layout.inputs, examples[0].inputs, strict=True)}
    return [
        f"axis {axis} of {name} is dynamic but has size {shapes[name][axis]} in the first example, "
        "so dynamo may freeze it: put an example of size 2 or more first"
        for name, axes in dynamic_axes(layout, examples).items()
        for axis in axes
        if shapes[name][axis] < 2
    ]


def export_call(
    options: ExportOptions,
    abilities: Abilities,
    layout: Layout,
    examples: Sequence[Example],
    auto_axes: bool = False,
    names: Renaming | None = None,
) -> str:
    """Write source over the names `torch`, `model` and `example`, which is the first.

    It gives the file as many of the `names` as its exporter takes.
    """
    # dynamo_export cannot trace a model that is itself one of torch's own modules.
    early_dynamo = options.exporter != "torchscript" and not _is_full_dynamo(options, abilities)
    wrapped = not (layout.direct and layout.plain_outputs) or (layout.stock and early_dynamo)
    model, accesses = "Flat(model).eval()" if wrapped else "model", [given.access for given in layout.inputs]
    if options.enlarged:
        small = axes_of_one(layout, examples)
        accesses = [
            given.access + "".join(f".repeat_interleave(2, {axis})" for axis in small.get(given.name, ()))
            for given in layout.inputs
        ]
    if wrapped and layout.scripted and options.exporter == "torchscript":
        # The exporter's own trace cannot enter a scripted module, and torch.jit.trace can.
        tensors = [
            given.access if given.kind == "tensor" else f"torch.tensor({given.access})" for given in layout.inputs
        ]
        model = f"torch.jit.trace({model}, {tuple_source(tensors)}, check_trace=False)"
    axes, outputs = dynamic_axes(layout, examples), layout.output_names
    if names:
        outputs = [names.outputs.get(name, name) for name in outputs]
        if options.exporter == "torchscript" or abilities.named_axes:
            axes = _renamed(axes, names, layout.output_names if options.exporter == "torchscript" else ())
    if options.exporter == "dynamo_export":
        dynamic = ["export_options=torch.onnx.ExportOptions(dynamic_shapes=True)"] if axes else []
        call = _call("torch.onnx.dynamo_export", [", ".join([model, *accesses]), *dynamic]) + f'.save("{GRAPH}")'
    else:
        lines = [
            f'{model}, {tuple_source(accesses)}, "{GRAPH}"',
            f"input_names={json.dumps([given.name for given in layout.inputs])}",
            f"output_names={json.dumps(outputs, ensure_ascii=False)}",
            *_keywords(options, abilities, layout, axes, auto_axes),
        ]
        call = _call("torch.onnx.export", lines)
    return options.prelude + (layout.helpers + _wrapper(layout) + call if wrapped else call)


def _renamed(axes: dict[str, dict[int, str]], names: Renaming, outputs: Sequence[str]) -> dict[str, dict[int, str]]:
    new = {port: {axis: name for axis, name in enumerate(its) if name} for port, its in names.axes.items()}
    found = {port: {axis: new.get(port, {}).get(axis, old) for axis, old in its.items()} for port, its in axes.items()}
    return found | {names.outputs.get(port, port): new[port] for port in outputs if port in new}


def _is_full_dynamo(options: ExportOptions, abilities: Abilities) -> bool:
    """In torch 2.4, dynamo=True only passes the model on to dynamo_export, and takes dynamic_axes."""
    return options.exporter == "dynamo" and "dynamic_shapes" in abilities.keywords


def _keywords(
    options: ExportOptions, abilities: Abilities, layout: Layout, axes: dict[str, dict[int, str]], auto_axes: bool
) -> list[str]:
    keywords = []
    if _is_full_dynamo(options, abilities):
        shapes = [_dynamic_shape(given, axes.get(given.name), abilities, auto_axes) for given in layout.inputs]
        keywords += [f"dynamic_shapes={tuple_source(shapes)}"] if set(shapes) - {"None"} else []
    elif axes:
        entries = [
            f"{json.dumps(port, ensure_ascii=False)}: " + str(its).replace("'", '"') for port, its in axes.items()
        ]
        keywords.append(f"dynamic_axes={{{', '.join(entries)}}}")
    if options.opset is not None:
        keywords.append(f"opset_version={options.opset}")
    if options.export_type is not ExportType.ONNX or abilities.caffe2:  # whose default is the fallback
        keywords.append(f"operator_export_type=torch.onnx.OperatorExportTypes.{options.export_type}")
    if "dynamo" in abilities.keywords:
        keywords.append(f"dynamo={options.exporter == 'dynamo'}")
    if not options.optimize:
        keywords.append("optimize=False")
    if options.exporter == "dynamo" and "fallback" in abilities.keywords:
        keywords.append("fallback=False")
    return keywords


def _dynamic_shape(given: Input, axes: dict[int, str] | None, abilities: Abilities, auto_axes: bool) -> str:
    """Before 2.7 a name is a Dim, which refuses two axes that turn out to be equal, so the best hint stands in."""
    hint = f"torch.export.Dim.{'AUTO' if auto_axes else abilities.hints[0]}" if abilities.hints else None
    if given.kind == "int" and abilities.dynamic_ints:
        return str(hint)
    if not axes:
        return "None"
    by_name = abilities.named_axes and not auto_axes
    dims = {axis: f'"{name}"' if by_name else hint or f'torch.export.Dim("{name}")' for axis, name in axes.items()}
    return "{" + ", ".join(f"{axis}: {dim}" for axis, dim in dims.items()) + "}"


def _wrapper(layout: Layout) -> str:
    """Exporters match inputs to names by position, and not all take keywords, dicts or numbers."""
    result = f"self.model({', '.join(layout.arguments)})"
    body = (
        f"return {result}" if layout.plain_outputs else f"out = {result}\n        return {tuple_source(layout.outputs)}"
    )
    return f"""\
class Flat(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward({", ".join(["self", *(given.variable for given in layout.inputs)])}):
        {body}


"""


def _call(function: str, lines: Sequence[str]) -> str:
    short = f"{function}({', '.join(lines)})"
    return short if len(short) <= 100 else f"{function}(\n" + "".join(f"    {line},\n" for line in lines) + ")"


def tuple_source(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"
