"""The sentences of a finding: its `detail`, which may be reworded, and its `cause`, which expectations match."""

import math
import re
from collections.abc import Iterable

from harness.facts.ranges import Quantity
from harness.judge.finding import (
    Drifting,
    Finding,
    JudgedLoss,
    JudgedShare,
    Kind,
    Peak,
    RuntimeFailure,
    WrongCount,
    WrongDtype,
    WrongOnThreads,
    WrongShape,
    WrongValues,
)
from harness.judge.messages import signature
from harness.results.wording import counted, error_text, listed, loss_figures, rounded_down

MOST_ATTRIBUTES = 3
PYTORCH = "PyTorch"  # the usual reference
_UNJUDGED = "so the values cannot be judged"
# For each kind, the detail and the cause. In a cause, what stands between <> loses its numbers and node names.
_SENTENCES = {
    Kind.PASS: ("", ""),
    Kind.OTHER_TIE_ORDER: ("tied values come in another order than in PyTorch, which leaves that order open", ""),
    Kind.ONE_STEP: ("{place}: {share} are one quantization step ({step:.3g}) off, which is rounding", ""),
    Kind.LOSS_ACCEPTED: ("it meets {minimums}. The worst is {place}: {loss}", ""),
    Kind.LOSS_EXCUSED: ("", ""),
    Kind.SHARE_MET: ("{met:,} of {count:,} inputs meet the metrics, which is enough for --min-share {min_share:g}", ""),
    Kind.NOT_IN_FILE: ("", ""),
    Kind.NOT_APPLICABLE: ("{said}", ""),
    Kind.OUR_FAILURE: ("{said}", "<{said}>"),
    Kind.EAGER_RAISES: ("{said}", "the model does not run in eager"),
    Kind.INPUTS_UNMATCHED: (
        "the harness cannot match the graph's inputs {of_graph} to the model's {of_model}",
        "inputs not matched",
    ),
    Kind.CRASH: ("at stage {stage}, {said}", "<{said}>"),
    Kind.OUT_OF_MEMORY: ("at stage {stage}, {said}", "<{said}>"),
    Kind.TIMEOUT: ("at stage {stage}, {said}", "<{said}>"),
    Kind.NO_TRANSLATION: ("the exporter has no translation for {operators}",) * 2,
    Kind.EXPORTER_RAISES: ("{said}", "<{said}>"),
    Kind.NO_FILE: ("the exporter wrote no file", "no file"),
    Kind.LACKS_OPERATOR: ("{runtime} lacks {said}", "<{runtime} lacks {said}>"),
    Kind.LACKS_ATEN: ("{runtime} lacks {said}; the graph holds {aten_ops}", "{runtime} lacks ATen nodes"),
    Kind.LACKS_FUNCTIONS: ("{runtime} lacks {said}, which the graph defines", "{runtime} lacks local functions"),
    Kind.LACKS_FEATURE: ("{runtime} lacks {said}", "<{runtime} lacks {said}>"),
    Kind.LACKS_KERNEL: ("{runtime} lacks {kernel}", "<{runtime} lacks {said}>"),
    Kind.LACKS_OLD_OPSET: (
        "the graph has opset {opset}, and {runtime} lacks {operators} before opset 7. `harness repair` converts it",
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
    Kind.INPUT_TYPE: ("the graph takes {input} as {taken}, not {given}", "the exporter changed an input's type"),
    Kind.FROZEN_AXIS: (
        "the exporter froze axis {axis} of {input} at {fixed}, and {example} has {given}",
        "the exporter froze a dynamic axis",
    ),
    Kind.DECLARED_AXIS_FIXED: (
        "the script declared axis {axis} of {input} dynamic, and the exporter froze it at {fixed}",
        "the exporter froze a dynamic axis",
    ),
    Kind.DECLARATION_IGNORED: (
        "the script declared axes of {keys} dynamic, but the graph calls its inputs {inputs}, so every axis is fixed. "
        "Use the same names in input_names and dynamic_axes",
        "dynamic_axes names no input",
    ),
    Kind.OUTPUT_COUNT: ("{example}: got {actual} outputs, {reference} gives {expected}", "wrong number of outputs"),
    Kind.OUTPUT_KEYS: ("{example}: the graph returns {actual}, PyTorch returns {expected}", "wrong keys"),
    Kind.SHAPE: ("{place}: got shape {actual}, {reference} gives {expected}", "wrong shape"),
    Kind.DTYPE: ("{place}: got dtype {actual}, {reference} gives {expected}", "wrong dtype"),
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
        "{runtime} disagrees with itself: it is right on one thread, but on its default threads "
        "{runs} runs gave {answers}. {place}: {differing}",
        "the runtime disagrees with itself",
    ),
    Kind.NOT_RANDOM: (
        "{place}: {reference} gives another answer each time, and {runtime} gave the same one in all of {runs} runs",
        "constant where eager is random",
    ),
    Kind.SHAPE_ALONE: ("", ""),
    Kind.LOST_DRAW: ("{reference} draws random numbers {said}", "the graph lacks one of eager's draws"),
    Kind.WRONG_NOISE: ("{place}: {reference} draws {said}", "the graph draws another distribution"),
    Kind.WRONG_SAMPLER: (
        "in {runtime}, the graph's {operators} {said}",
        "the runtime's {operators} has another distribution",
    ),
    Kind.TIED_SAMPLERS: (
        "in {runtime}, two of the graph's random nodes ({operators}) do not draw independently, as with one `seed`",
        "two random nodes draw alike",
    ),
    Kind.LIVE_DROPOUT: (
        "{place}: the graph holds a Dropout that is still on, so it is random where the model is not. Only a runtime "
        "that removes the node gives {reference}'s answer. Call model.eval() before the export",
        "the graph's dropout is on",
    ),
    Kind.MISNAMED_INPUT: (
        "the graph's input {input} goes to the parameter {parameter} of `forward`, so feeding it by name gives it "
        "another's data. Pass the arguments, and list input_names, in the order of `forward`",
        "an input has another's name",
    ),
    Kind.OVERFLOW: (
        "{place}: {node} reaches {size:.3g}, and float16 ends at 65504. A runtime may hide that by computing in "
        "float32, as ONNX Runtime does on the CPU. Keep that node in float32",
        "a value is past float16's range",
    ),
    Kind.LOSS_TOO_HIGH: ("{place}: {loss}, which misses {minimums}{said}", "the loss is too high"),
    Kind.SHARE_TOO_LOW: (
        "only {met:,} of {count:,} inputs meet the metrics, and --min-share asks for {min_share:g}. "
        "The worst is {worst_miss}",
        "the loss is too high",
    ),
    Kind.OUTPUT_MISSING: (
        "the file lacks {reference}'s output {output}. If it is meant to, give --waive {output}",
        "wrong number of outputs",
    ),
    Kind.DRIFT: (
        "single steps are right, but on its own state the graph drifts from {reference}: by step {step:,}, {output} is "
        "further off than {said}. Its error reaches {error} by step {worst_step:,}{cure}",
        "the graph drifts on its own state",
    ),
    Kind.STREAM_SHORT: ("{said}", "the stream was cut short"),
    Kind.LOSS_UNJUDGED: (
        "the file is quantised. {place}: {loss}. Say what is acceptable: it would pass {said}",
        "the file is quantised",
    ),
    Kind.QUANTISED_CHOICE: (
        "{place}: {differing}, and no ratio says whether quantisation excuses that in an integer. "
        "Give --min-top1 NAME=X for the share of its values that must be equal",
        "the file is quantised",
    ),
    Kind.RANGE_UNKNOWN: (
        "the answers are right, but whether an inner value passes float16's range could not be measured: {said}",
        "float16's range was not measured",
    ),
    Kind.AT_RISK: ("float16 may overflow on another target: on {example}, {peak}. {targets}", ""),
    Kind.SUMS_UNKNOWN: ("whether a sum inside a node passes float16's range could not be measured: {said}", ""),
    Kind.SAME_PROGRAM: ("{said}", ""),
    Kind.PROGRAM_DIFFERS: ("{said}", "the program does something else"),
    Kind.PROGRAM_UNPROVEN: ("{said}", "the program was not shown to do the same"),
    Kind.FILE_UNJUDGED: ("{said}", "the file was compared with nothing"),
    Kind.OUTPUT_UNPAIRED: (
        "{reference} gives no output to compare the file's {output} with. To pass without it, give --waive {output}",
        "an output was compared with nothing",
    ),
    Kind.OUTPUT_UNFILLED: (
        "{output} is empty or NaN on every input that ran, so none of its values was compared. "
        "It takes an input that fills it, or --waive {output}",
        "an output was compared with nothing",
    ),
    Kind.BRANCH_UNTRIED: (
        "no input ran the branch that the file takes where {output} is {branch}. It takes an input with a cache that "
        "is also returned, so that the steps take both, or --waive {output}",
        "a branch of the file was not tried",
    ),
    Kind.ILL_CONDITIONED: (
        "{place}: {differing}, but rounding alone moves {reference}'s own answer as far{quantised}",
        "eager is ill-conditioned",
    ),
    Kind.LEFT_OPEN: (
        "{place}: {differing}, but only where the answer rests on what torch leaves open, such as the order of tied "
        "values. It takes an input without ties",
        "torch leaves the answer open",
    ),
    Kind.RANDOM: (f"{{place}}: {{eager}} gives another answer each time, {_UNJUDGED}", "eager is random"),
    Kind.NOTHING_COMPARED: (
        "every output is {said}, so no value was compared. It takes an input for which the answer holds numbers",
        "nothing was compared",
    ),
    Kind.INPUT_UNTESTED: (
        "the graph does not read {inputs}, and nothing shows that the model does not either. "
        "It takes an input with other values there",
        "the exporter froze an input",
    ),
    Kind.UNSPECIFIED: (f"{{said}}, {_UNJUDGED}", "{said}"),
}


def detail(finding: Finding, reference: str = PYTORCH) -> str:
    """Say in one line what is wrong, with everything that is particular to the cell."""
    sentences = [_SENTENCES[finding.kind][0].format_map(_words(finding, reference))]
    if isinstance(finding, RuntimeFailure) and finding.node:
        sentences[0] = f"{sentences[0].rstrip('.')}, at a {finding.node} node"
    if probe := finding.probe:
        line = f": `{probe.code}`, {probe.source}" if probe.source else ""
        sentences = [f"{probe.description}{line}; {sentences[0]}"]
        sentences.append(probe.advice)
    if finding.peak and finding.kind is not Kind.AT_RISK:
        sentences.append(f"On that input, {_peak(finding.peak)}. Keep that node in float32")
    if finding.draws:
        sentences.append(f"No node of the graph could be given the same noise as {finding.draws}")
    if finding.matched is not None:
        least = rounded_down(finding.matched, 2)
        sentences.append(
            f"The rows only change places: {least:.0%} have a partner. If their order is free, give --min-matched"
        )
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
    if isinstance(finding, WrongOnThreads):
        return differing(finding.wrong, right)
    if isinstance(finding, WrongCount | WrongDtype | WrongShape):
        return f"got {_spelt(finding.actual)}, {right} {_spelt(finding.expected)}"
    if (difference := finding.difference) is None:
        return loss_figures(finding.loss) if finding.loss else ""
    worst = f"got {difference.actual} at {list(difference.index)}, {right} {difference.expected}"
    return f"{_share(finding)} differ: {worst}"


def _words(finding: Finding, reference: str = PYTORCH) -> dict[str, object]:
    example = finding.origin or ("that probe" if finding.on_probe else f"example {finding.example + 1}")
    place = "on that probe" if finding.on_probe and not finding.origin else example
    words = {name: _spelt(getattr(finding, name)) for name in finding.__struct_fields__}
    words.update(
        example=example,
        place=", ".join(filter(None, (place, finding.output))),
        reference=reference,
        eager="eager" if reference == PYTORCH else reference,
        operators=", ".join(finding.operators),
        attributes=_attributes(finding),
        loss=finding.loss and loss_figures(finding.loss),
        share=_share(finding),
        differing=differing(finding, f"{reference} gives"),
        quantised="",
    )
    if finding.peak:
        words.update(peak=_peak(finding.peak), targets=_targets(finding.peak))
    if isinstance(finding, WrongValues) and finding.step:
        words["quantised"] = f", in quantization steps of {finding.step:.3g}"
    if isinstance(finding, Drifting):
        cure = f". Keep the state, and the nodes that update it, in float32 and not {finding.precision}"
        if finding.is_halved:
            cure += ". A runtime may hide this by skipping the file's cast of its state, as ONNX Runtime can on the CPU"
        words.update(error=error_text(finding.error), cure=cure if finding.precision else "")
    if isinstance(finding, JudgedLoss):
        words["minimums"] = listed([one.flag.replace("=", " ", 1) for one in finding.minimums]) or "--metric"
    if isinstance(finding, JudgedShare):
        words["worst_miss"] = detail(finding.worst_miss, reference)
    if isinstance(finding, WrongOnThreads):
        words["answers"] = counted(finding.answers, "answer")
    if isinstance(finding, RuntimeFailure):
        kernel = f"a kernel for {listed(finding.operators)} in {' or '.join(finding.dtypes)}"
        words.update(aten_ops=", ".join(finding.aten_ops), kernel=kernel if finding.dtypes else finding.said)
    return words


def _peak(peak: Peak) -> str:
    what = peak.node if peak.quantity is Quantity.RESULT else f"a {peak.quantity.value} inside {peak.node}"
    return f"{what} reaches {peak.size:.3g}, and float16 ends at 65504"


def _targets(peak: Peak) -> str:
    if not peak.shown_by:
        return "A target that computes it in float16 would get infinity there. Keep that node in float32"
    flag = f"--runtime {','.join(peak.shown_by)}"
    return f"It is computed in float16 by {listed(peak.shown_by)}: add {flag} to see that, or keep that node in float32"


def risks(findings: Iterable[Finding]) -> list[str]:
    """Tell the largest peak of the first node at risk, and of the first that a runtime shows. Count the other nodes."""
    findings = list(findings)
    by_node: dict[str, tuple[Peak, Finding]] = {}
    for finding in findings:
        if peak := finding.peak:
            known = by_node.get(peak.node, (peak,))[0]
            if (bool(peak.shown_by), peak.size) >= (bool(known.shown_by), known.size):
                by_node[peak.node] = peak, finding
    at_risk = list(by_node.values())
    told = dict.fromkeys([*at_risk[:1], *[one for one in at_risk if one[0].shown_by][:1]])
    lines = [detail(finding) for _, finding in told]
    if len(at_risk) > len(told):
        lines[-1] += f". The same range is passed in {counted(len(at_risk) - len(told), 'other node')}"
    return lines + [detail(finding) for finding in findings if finding.peak is None][:1]


def _spelt(value: object) -> object:
    """A shape reads as a list, and names as a phrase."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, tuple):
        return value
    return listed(value) if value and isinstance(value[0], str) else list(value)


def _share(finding: Finding) -> str:
    difference = finding.difference
    return f"{difference.wrong} of {math.prod(difference.shape)} values" if difference else ""


def _attributes(finding: Finding) -> str:
    names, rest = list(finding.attributes[:MOST_ATTRIBUTES]), len(finding.attributes) - MOST_ATTRIBUTES
    return listed([*names, counted(rest, "other attribute")] if rest > 0 else names) or "something outside the model"
