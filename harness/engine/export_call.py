"""The Python source of one export. A worker executes it, and the results show it."""

import json
from collections.abc import Sequence

from msgspec import Struct

from harness.facts import Abilities, Example, Input, Layout
from harness.results.records import Cell
from harness.results.vocabulary import ExportType

GRAPH = "model.onnx"
LOWEST_OPSET = 7  # dynamo converts down from its own lowest, or says that it did


class Setting(Struct, frozen=True):
    """One way to export."""

    exporter: str
    export_type: ExportType = ExportType.ONNX
    opset: int | None = None
    prelude: str = ""  # source that changes `model` first. Eager stays that of the unchanged model

    @classmethod
    def of(cls, cell: Cell) -> "Setting":
        return cls(cell.exporter, cell.export_type, cell.opset_requested)


def unavailable(setting: Setting, abilities: Abilities) -> str | None:
    """What this release lacks for the setting, if anything."""
    if setting.exporter not in abilities.opsets:
        return f"no {setting.exporter} exporter"
    if setting.export_type.value not in abilities.export_types_of(setting.exporter):
        return f"no export type {setting.export_type} for {setting.exporter}"
    lowest, highest = abilities.opsets[setting.exporter]
    lowest = LOWEST_OPSET if setting.exporter == "dynamo" else lowest
    if setting.opset is not None and not lowest <= setting.opset <= highest:
        return f"no opset {setting.opset} for {setting.exporter}, only {lowest} to {highest}"
    return None


def dynamic_axes(layout: Layout, examples: Sequence[Example]) -> dict[str, dict[int, str]]:
    """The axes that differ between examples. Axes that always agree get one name."""
    names: dict[tuple[int, ...], str] = {}
    axes: dict[str, dict[int, str]] = {}
    for index, each in enumerate(layout.inputs):
        for axis, sizes in enumerate(zip(*(example.inputs[index].shape for example in examples), strict=True)):
            if len(set(sizes)) > 1:
                axes.setdefault(each.name, {})[axis] = names.setdefault(sizes, f"{each.name}_{axis}")
    return axes


def small_axis_warnings(layout: Layout, examples: Sequence[Example]) -> list[str]:
    shapes = {each.name: tensor.shape for each, tensor in zip(layout.inputs, examples[0].inputs, strict=True)}
    return [
        f"axis {axis} of {name} is dynamic but has size {shapes[name][axis]} in the first example, "
        "so dynamo may freeze it: put an example of size 2 or more first"
        for name, axes in dynamic_axes(layout, examples).items()
        for axis in axes
        if shapes[name][axis] < 2
    ]


def export_call(setting: Setting, abilities: Abilities, layout: Layout, examples: Sequence[Example]) -> str:
    """Source over the names `torch`, `model` and `example` (the first)."""
    # dynamo_export cannot trace a model that is itself one of torch's own modules.
    early_dynamo = setting.exporter != "torchscript" and not _is_full_dynamo(setting, abilities)
    wrapped = not (layout.direct and layout.plain_outputs) or (layout.stock and early_dynamo)
    model, accesses = "Flat(model).eval()" if wrapped else "model", [each.access for each in layout.inputs]
    axes = dynamic_axes(layout, examples)
    if setting.exporter == "dynamo_export":
        options = ["export_options=torch.onnx.ExportOptions(dynamic_shapes=True)"] if axes else []
        call = _call("torch.onnx.dynamo_export", [", ".join([model, *accesses]), *options]) + f'.save("{GRAPH}")'
    else:
        names = json.dumps([each.name for each in layout.inputs])
        first = f'{model}, {_tuple(accesses)}, "{GRAPH}"'
        keywords = _keywords(setting, abilities, layout, axes)
        if setting.exporter == "dynamo" and set(examples[0].inputs) & set(examples[0].outputs):
            # dynamo names a returned input after its parameter, which input_names would then define twice.
            keywords.insert(0, f"output_names={json.dumps([f'output_{at}' for at in range(len(layout.outputs))])}")
        call = _call("torch.onnx.export", [first, f"input_names={names}", *keywords])
    return setting.prelude + (_wrapper(layout) + call if wrapped else call)


def _is_full_dynamo(setting: Setting, abilities: Abilities) -> bool:
    """In torch 2.4, dynamo=True only passes the model on to dynamo_export, and takes dynamic_axes."""
    return setting.exporter == "dynamo" and "dynamic_shapes" in abilities.keywords


def _keywords(setting: Setting, abilities: Abilities, layout: Layout, axes: dict[str, dict[int, str]]) -> list[str]:
    keywords = []
    if _is_full_dynamo(setting, abilities):
        shapes = [_dynamic_shape(each, axes.get(each.name), abilities) for each in layout.inputs]
        keywords += [f"dynamic_shapes={_tuple(shapes)}"] if set(shapes) - {"None"} else []
    elif axes:
        keywords.append(f"dynamic_axes={axes}".replace("'", '"'))
    if setting.opset is not None:
        keywords.append(f"opset_version={setting.opset}")
    if setting.export_type is not ExportType.ONNX or abilities.caffe2:  # whose default is the fallback
        keywords.append(f"operator_export_type=torch.onnx.OperatorExportTypes.{setting.export_type}")
    if "dynamo" in abilities.keywords:
        keywords.append(f"dynamo={setting.exporter == 'dynamo'}")
    if setting.exporter == "dynamo" and "fallback" in abilities.keywords:
        keywords.append("fallback=False")
    return keywords


def _dynamic_shape(each: Input, axes: dict[int, str] | None, abilities: Abilities) -> str:
    if each.kind == "int" and abilities.dynamic_ints:
        return "torch.export.Dim.AUTO"
    if not axes:
        return "None"
    dims = {axis: ".AUTO" if abilities.auto_dims else f'("{name}")' for axis, name in axes.items()}
    return "{" + ", ".join(f"{axis}: torch.export.Dim{dim}" for axis, dim in dims.items()) + "}"


def _wrapper(layout: Layout) -> str:
    """Exporters match inputs to names by position, and not all take keywords, dicts or numbers."""
    result = f"self.model({', '.join(layout.arguments)})"
    body = f"return {result}" if layout.plain_outputs else f"out = {result}\n        return {_tuple(layout.outputs)}"
    return f"""\
class Flat(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward({", ".join(["self", *(each.name for each in layout.inputs)])}):
        {body}


"""


def _call(function: str, lines: Sequence[str]) -> str:
    short = f"{function}({', '.join(lines)})"
    return short if len(short) <= 100 else f"{function}(\n" + "".join(f"    {line},\n" for line in lines) + ")"


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"
