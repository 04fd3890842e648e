"""The sentences of a finding: its `detail`, which may be reworded, and its `cause`, which expectations match."""

import math
import re

from harness.judge.finding import Finding, Kind
from harness.judge.messages import signature
from harness.results.wording import counted, listed, loss_figures

MOST_ATTRIBUTES = 3
_UNJUDGED = "so the values cannot be judged"
# For each kind, the detail and the cause. In a cause, what stands between <> loses its numbers and node names.
_SENTENCES = {
    Kind.PASS: ("", ""),
    Kind.OTHER_TIE_ORDER: ("tied values come in another order than in PyTorch, which leaves that order open", ""),
    Kind.ONE_STEP: ("{place}: {share} are one quantization step ({step:.3g}) off, which is rounding", ""),
    Kind.LOSS_ACCEPTED: ("the file is quantised, and keeps the {wanted} dB that were asked for. {place}: {loss}", ""),
    Kind.NOT_IN_FILE: ("", ""),
    Kind.NOT_APPLICABLE: ("{said}", ""),
    Kind.OUR_FAILURE: ("{said}", "<{said}>"),
    Kind.EAGER_RAISES: ("{said}", "the model does not run in eager"),
    Kind.INPUTS_UNMATCHED: (
        "the harness cannot match the graph's inputs {got} to the model's {wanted}",
        "inputs not matched",
    ),
    Kind.CRASH: ("at stage {stage}, {said}", "<{said}>"),
    Kind.OUT_OF_MEMORY: ("at stage {stage}, {said}", "<{said}>"),
    Kind.TIMEOUT: ("at stage {stage}, {said}", "<{said}>"),
    Kind.NO_TRANSLATION: ("the exporter has no translation for {operators}",) * 2,
    Kind.EXPORTER_RAISES: ("{said}", "<{said}>"),
    Kind.NO_FILE: ("the exporter wrote no file", "no file"),
    Kind.LACKS_OPERATOR: ("{runtime} lacks {said}", "<{runtime} lacks {said}>"),
    Kind.LACKS_ATEN: ("{runtime} lacks {said}; the graph holds {got}", "{runtime} lacks ATen nodes"),
    Kind.LACKS_FUNCTIONS: ("{runtime} lacks {said}, which the graph defines", "{runtime} lacks local functions"),
    Kind.LACKS_FEATURE: ("{runtime} lacks {said}", "<{runtime} lacks {said}>"),
    Kind.LACKS_KERNEL: ("{runtime} lacks a kernel for {kernel}", "<{runtime} lacks {said}>"),
    Kind.LACKS_OLD_OPSET: (
        "the graph has opset {got}, and {runtime} lacks {operators} before opset 7. `harness repair` converts it",
        "<{runtime} lacks {said}>",
    ),
    Kind.LACKS_VERSION: (
        "{runtime} lacks {said}, which is newer than it. `harness repair` converts the file",
        "<{runtime} lacks {said}>",
    ),
    Kind.NO_NODE_TAKEN: ("", "{said} took no node"),
    Kind.NODES_LEFT: ("the answer is right, but not all of it is this provider's", "{said} left nodes to the CPU"),
    Kind.INVALID_GRAPH: ("{runtime} refuses the graph: {said}. So does ONNX's checker: {checker}", "<{checker}>"),
    Kind.CANNOT_LOAD: ("{runtime} could not load the graph: {said}", "<{runtime}: {said}>"),
    Kind.CANNOT_RUN: ("{runtime} could not run {example}: {said}", "<{runtime}: {said}>"),
    Kind.INPUT_TYPE: ("the graph takes {inputs} as {got}, not {wanted}", "the exporter changed an input's type"),
    Kind.FROZEN_AXIS: (
        "the exporter froze axis {axis} of {inputs} at {got}, and {example} has {wanted}",
        "the exporter froze a dynamic axis",
    ),
    Kind.DECLARED_AXIS_FIXED: (
        "the script declared axis {axis} of {inputs} dynamic, and the exporter froze it at {got}",
        "the exporter froze a dynamic axis",
    ),
    Kind.OUTPUT_COUNT: ("{example}: got {got} outputs, PyTorch gives {wanted}", "wrong number of outputs"),
    Kind.OUTPUT_KEYS: ("{example}: the graph returns {got}, PyTorch returns {wanted}", "wrong keys"),
    Kind.SHAPE: ("{place}: got shape {got}, PyTorch gives {wanted}", "wrong shape"),
    Kind.DTYPE: ("{place}: got dtype {got}, PyTorch gives {wanted}", "wrong dtype"),
    Kind.VALUES: ("{place}: {differing}", "wrong values"),
    Kind.KEEPS_STATE: (
        "`forward` changes {attributes}, so a later call on {example} {said}, while a graph keeps no state",
        "the model keeps state between calls",
    ),
    Kind.INPUT_DROPPED: (
        "PyTorch's answer depends on {inputs}, but the graph holds the first example's values in place of that input",
        "the graph lacks an input",
    ),
    Kind.WRONG_ON_THREADS: (
        "{runtime} disagrees with itself: it is right on one thread, but on its default threads {said}. "
        "{place}: {differing}",
        "the runtime disagrees with itself",
    ),
    Kind.NOT_RANDOM: (
        "{place}: PyTorch gives another answer each time, and {runtime} gave the same one in all of {got} runs",
        "constant where eager is random",
    ),
    Kind.LIVE_DROPOUT: (
        "{place}: the graph holds a Dropout that is still on, so it is random where the model is not. Only a runtime "
        "that removes the node gives PyTorch's answer. Call model.eval() before the export",
        "the graph's dropout is on",
    ),
    Kind.MISNAMED_INPUT: (
        "the graph's input {got} goes to the parameter {wanted} of `forward`, so feeding it by name gives it another's "
        "data. Pass the arguments, and list input_names, in the order of `forward`",
        "an input has another's name",
    ),
    Kind.OVERFLOW: (
        "{place}: {said} reaches {got}, and float16 ends at 65504. A runtime may hide that by computing in float32, "
        "as ONNX Runtime does on the CPU. Keep that node in float32",
        "a value is past float16's range",
    ),
    Kind.LOSS_TOO_HIGH: ("{place}: {loss}, and --min-snr asks for {wanted} dB", "the loss is too high"),
    Kind.LOSS_UNJUDGED: (
        "the file is quantised. {place}: {loss}. Say with --min-snr what is acceptable",
        "the file is quantised",
    ),
    Kind.QUANTISED_CHOICE: (
        "{place}: {differing}, and no ratio says whether quantisation excuses that in an integer",
        "the file is quantised",
    ),
    Kind.RANGE_UNKNOWN: (
        "the answers are right, but whether an inner value passes float16's range could not be measured: {said}",
        "float16's range was not measured",
    ),
    Kind.FILE_UNJUDGED: ("{said}", "the file was compared with nothing"),
    Kind.OUTPUT_UNPAIRED: (
        "the model has no output to compare the file's {output} with. Have the model return it, "
        "or give --waive {output}",
        "an output was compared with nothing",
    ),
    Kind.OUTPUT_UNFILLED: (
        "{output} is empty or NaN on every input that ran, so none of its values was compared. "
        "Add an example that fills it, or give --waive {output}",
        "an output was compared with nothing",
    ),
    Kind.BRANCH_UNTRIED: (
        "no input ran the branch that the file takes where {output} is {wanted}. Give examples with a cache that the "
        "model also returns, so that the steps take both, or give --waive {output}",
        "a branch of the file was not tried",
    ),
    Kind.ILL_CONDITIONED: (
        "{place}: {differing}, but rounding alone moves PyTorch's own answer as far{quantised}",
        "eager is ill-conditioned",
    ),
    Kind.LEFT_OPEN: (
        "{place}: {differing}, but only where the answer rests on what torch leaves open, such as the order of tied "
        "values. Give examples without ties",
        "torch leaves the answer open",
    ),
    Kind.RANDOM: (f"{{place}}: eager gives another answer each time, {_UNJUDGED}", "eager is random"),
    Kind.NOTHING_COMPARED: (
        "every output is {said}, so no value was compared. Add an example for which the model returns numbers",
        "nothing was compared",
    ),
    Kind.INPUT_UNTESTED: (
        "the graph does not read {inputs}, and nothing shows that the model does not either. "
        "Add an example with other values in it",
        "the exporter froze an input",
    ),
    Kind.UNSPECIFIED: (f"{{said}}, {_UNJUDGED}", "{said}"),
}


def detail(finding: Finding) -> str:
    """Say in one line what is wrong, with everything that is particular to the cell."""
    sentences = [_SENTENCES[finding.kind][0].format_map(_words(finding))]
    if finding.node:
        sentences[0] = f"{sentences[0].rstrip('.')}, at a {finding.node} node"
    if probe := finding.probe:
        line = f": `{probe.code}`, {probe.source}" if probe.source else ""
        sentences = [f"{probe.description}{line}; {sentences[0]}"]
    if finding.attributes and finding.kind is not Kind.KEEPS_STATE:
        sentences.append(f"`forward` also changes {_attributes(finding)}, so that its next call answers differently")
    if (placement := finding.placement) and (placement.left or not placement.taken):
        share = f"{placement.provider} took {placement.taken} of {placement.nodes} nodes"
        sentences.append(f"{share}, and left {', '.join(placement.left) or 'nothing'} to the CPU")
    return ". ".join(filter(None, sentences))


def cause(finding: Finding) -> str:
    """Say the same without what is particular to the cell, so that equal faults group."""
    template = _SENTENCES[finding.kind][1]
    signed = re.fullmatch("<(.*)>", template)
    return signature(signed[1].format_map(_words(finding))) if signed else template.format_map(_words(finding))


def differing(finding: Finding, right: str = "PyTorch gives") -> str:
    """Say how one output differs, without naming it. `right` introduces the right answer."""
    difference = finding.difference
    if difference is None:
        return f"got {finding.got}, {right} {finding.wanted}"
    worst = f"got {difference.actual} at {list(difference.index)}, {right} {difference.expected}"
    return f"{_share(finding)} differ: {worst}"


def _words(finding: Finding) -> dict[str, object]:
    example = "that probe" if finding.on_probe else f"example {finding.example + 1}"
    return {
        **{name: getattr(finding, name) for name in finding.__struct_fields__},
        "example": example,
        "place": ", ".join(filter(None, (f"on {example}" if finding.on_probe else example, finding.output))),
        "operators": ", ".join(finding.operators),
        "inputs": listed(finding.inputs),
        "attributes": _attributes(finding),
        "kernel": f"{listed(finding.operators)} in {finding.got}"
        if finding.got
        else finding.said.removeprefix("a kernel for "),
        "loss": finding.loss and loss_figures(finding.loss),
        "share": _share(finding),
        "differing": differing(finding),
        "quantised": f", in quantization steps of {finding.step:.3g}" if finding.step else "",
    }


def _share(finding: Finding) -> str:
    difference = finding.difference
    return f"{difference.wrong} of {math.prod(difference.shape)} values" if difference else ""


def _attributes(finding: Finding) -> str:
    names, rest = list(finding.attributes[:MOST_ATTRIBUTES]), len(finding.attributes) - MOST_ATTRIBUTES
    return listed([*names, counted(rest, "other attribute")] if rest > 0 else names) or "something outside the model"
