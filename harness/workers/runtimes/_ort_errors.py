"""What ONNX Runtime's errors say that it lacks, through any of its interfaces."""

from __future__ import annotations

import re

from harness.facts.runs import Lack
from harness.workers.runtimes import first_match

_OPERATORS = (
    (r"(?:org\.pytorch\.aten|aten):(\w+)\(-?\d+\) is not a registered function/op", r"the ATen operator \1"),
    (r"(\S*?):?(\w+)\(-?\d+\) is not a registered function/op", r"the operator \2 of the domain '\1'"),
    (r"No Op registered for (\w+) with domain_version", r"the operator \1"),
)
_KERNELS = (
    (r"Could not find an implementation for (\w+)\((\d+)\)", r"a kernel for \1 (version \2) with these dtypes"),
    (r"Failed to find kernel for ([\w.]+)\((\d+)\)", r"a kernel for \1 (version \2) with these dtypes"),
)
_VERSIONS = (
    (r"Unsupported model IR version: (\d+)", r"IR version \1"),
    (r"Unknown model file format version", "this IR version"),
    (r"Opset (\d+) is under development", r"opset \1"),
)
_FEATURES = (
    (r"The gradient builder has not been registered: (\w+)", r"a gradient for \1"),
    (r"MLDataType for: (\S+) is not currently registered or supported", r"the type \1"),
    (r"No corresponding Numpy type for Tensor Type\. (\w+)", r"a way to give Python an output that holds \1"),
    (r"NOT_IMPLEMENTED : ([^\n]{1,200})", r"something that the graph needs: \1"),
)


def lacks(error_text: str) -> Lack | None:
    if "ATen(-1) is not a registered" in error_text or "No Op registered for ATen " in error_text:
        return Lack("ATen nodes (ATen is not a registered function/op)", is_operator=True)
    for wordings in (_KERNELS, _VERSIONS):
        found = first_match(error_text, (), wordings)
        if found:
            highest = re.search(r"max supported IR version: (\d+)|is till opset (\d+)", error_text)
            limits = [int(number or 0) for number in highest.groups()] if highest else [0, 0]
            return Lack(
                found.what, False, wordings is _KERNELS, wordings is _VERSIONS, limits[0], limits[1], found.quoted
            )
    return first_match(error_text, _OPERATORS, _FEATURES)
