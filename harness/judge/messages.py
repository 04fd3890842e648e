"""From a library's exception to one line that names the root cause."""

import re

from harness.facts import Failure, Link

LONGEST = 400
_MISSING_OPERATOR = re.compile(
    r"Exporting the operator '?(?:::)?(?P<script>[\w:]+)'? to ONNX opset version \d+ is not supported"
    r"|ONNX export failed: Couldn't export operator (?:::)?(?P<old>(?:\w+::)?\w+)"
    r"|No ONNX function found for <OpOverload\(op='(?P<dynamo>[\w.]+)'"
    r"|Unsupported FX nodes: \{'call_function': \[(?P<fx>[^\]]+)\]"
    r"|Cannot find symbolic function for (?P<dispatch>[\w:.]+)"
)
_QUOTED = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception)): (.+)", re.MULTILINE)
_WRAPPING = re.compile(
    r"^\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:|This is an invalid model\. "
    r"|Exception during initialization: "
    r"|\S+\.(?:cc|h|cpp):\d+ .*?\)(?: const)?(?: \[with .*?\])? (?=\S+.* was false|[A-Z])"
    r"|\s*(?:frame #0:|Please feel free to request|\[Caused by the value|\(Occurred when translating|Note: Exception).*"
)


def root(failure: Failure) -> Link:
    return next((link for link in failure.chain if not link.stated), failure.chain[-1])


def root_cause(failure: Failure) -> str:
    link = root(failure)
    # Some wrappers quote the traceback of what they caught, and do not chain it.
    if "Traceback (most recent call last)" in link.message and (quoted := _QUOTED.findall(link.message)):
        link = Link(quoted[-1][0], quoted[-1][1], False)
    paragraph = re.split(r"\n\s*\n|\nStack trace|\nTraceback", link.message.strip())[0]
    text = _WRAPPING.sub("", " ".join(paragraph.split())).strip(" .")
    text = text if len(text) <= LONGEST else text[: LONGEST - 3] + "..."
    return f"{link.type}: {text}" if text else link.type


def missing_operators(failure: Failure) -> list[str]:
    """The operators that an exporter says it has no translation for."""
    for link in failure.chain:
        if match := _MISSING_OPERATOR.search(link.message):
            if name := match["script"] or match["old"]:  # old releases leave out the namespace of ATen's
                return [name if "::" in name else f"aten::{name}"]
            names = re.findall(r"[\w.]+", match[match.lastgroup or 0].replace("::", "."))
            return sorted({".".join(name.split(".")[:2]) if "." in name else f"aten::{name}" for name in names})
    return []


def signature(text: str) -> str:
    """The text without its numbers and the names of nodes, so that one fault reads the same in every cell."""
    text = re.sub(r"\([^()]*[/#_][^()]*\)|'[^' ]*[/_.:]\S*?\d'|Name:'[^']*'|0x[0-9a-f]+", "…", text)
    text = re.sub(r"(?<![A-Za-z\d])-?\d+(?:\.\d+)?(?![A-Za-z\d])", "N", text)
    return re.sub(r"N(?:, ?N)+", "N", text)[:120].strip()
