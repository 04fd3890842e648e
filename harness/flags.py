"""The flags of everything that runs cells. The command line and pytest both declare them from here."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.errors import UsageError


class Flag(NamedTuple):
    name: str  # also its key in [tool.harness]
    metavar: str | None  # None for a switch
    help: str
    repeats: bool = False


FLAGS = (
    Flag(
        "torch", "RELEASES", "1.12.0, 1.12, torch112, latest or all. Default: this Python's torch, else latest.", True
    ),
    Flag("python", "PATH", "Export in an existing interpreter or virtual environment, which is never modified."),
    Flag("with", "REQUIREMENT", "Add or override a package, beside torch or in the runtime that it names.", True),
    Flag("exporter", "NAMES", "torchscript, dynamo, dynamo_export or all; ortmodule or ortmodule-native.", True),
    Flag("export-type", "NAMES", "ONNX, ONNX_ATEN, ONNX_ATEN_FALLBACK, ONNX_FALLTHROUGH or all.", True),
    Flag("opset", "OPSETS", "Numbers, default or all. Default: the exporter's, and those that a case names.", True),
    Flag(
        "runtime",
        "NAMES",
        "ort, tvm, ort-noopt, reference, ort-c, ort:PROVIDER, caffe2 or all. Default: ort and tvm; for bisect, one.",
        True,
    ),
    Flag("ort-library", "PATH", "The libonnxruntime that ort-c loads. Default: the one in the wheel."),
    Flag("rtol", "NUMBER", "Relative tolerance, in place of the automatic one."),
    Flag("atol", "NUMBER", "Absolute tolerance, in place of the automatic one."),
    Flag("out", "DIR", "Where results.json and index.html go. Default: reports/latest."),
    Flag("shard", "I/N", "Run a stable share of the cases, with I from 1."),
    Flag("timeout", "SECONDS", "The deadline of one export or run. Default: 300."),
    Flag("memory", "SIZE", "The memory cap of one export or run, such as 4G. Default: 3/4 of the machine's."),
    Flag("store-limit", "SIZE", "The size that the store of results is kept under. Default: 2G."),
    Flag("no-cache", None, "Ignore stored results. Environments stay."),
    Flag("pristine", None, "Leave dynamo's set-up to each export, as check, explain and bisect always do."),
)


def split_list(argument: str, values: Iterable[str]) -> list[str]:
    """A list may be comma-separated, repeated, or both. An empty value is refused, as it could stand for all."""
    words = []
    for value in values:
        if not (found := [word.strip() for word in value.split(",") if word.strip()]):
            raise UsageError(f"{argument} cannot be {value!r}: it names nothing")
        words += found
    return words
