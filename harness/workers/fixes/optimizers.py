"""The job that lists the passes of ONNX Runtime's optimizer that may have touched a graph."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from typing import Sequence

from harness.facts import File
from harness.workers.runtimes import ort

# The log only names the transformer that applies these rules, but each can be disabled by itself.
RULES = (
    *("EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout", "ExpandElimination"),
    *("CastElimination", "CastChainElimination", "PreShapeNodeElimination", "NoopElimination", "DivMulFusion"),
    *("FuseReluClip", "GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion", "ConvAddFusion", "ConvMulFusion"),
    *("ConvBNFusion", "Pad_Fusion", "MatMul_BatchNormalization_Fusion", "ClipQuantRewrite", "ReluQuantRewrite"),
)


def passes(graph: File, disabled: Sequence[str]) -> Sequence[str]:
    options = ort.onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 0, 1
    ort.onnxruntime.set_default_logger_severity(0)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        with contextlib.suppress(Exception):  # a pass may be what refuses the graph
            ort.onnxruntime.InferenceSession(
                graph.path, options, ["CPUExecutionProvider"], disabled_optimizers=list(disabled)
            )
        log.seek(0)
        text = log.read()
    started = re.findall(r"Applying graph transformer (\w+)", text)[-1:]
    names = [*re.findall(r"GraphTransformer (\w+) modified: 1", text), *started]
    return list(dict.fromkeys([*RULES, *names]))
