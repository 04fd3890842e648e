"""The DNN module of OpenCV, on the CPU."""

from __future__ import annotations

from typing import Any

import cv2
import onnx

from harness.workers.runtimes import Feeds, Runner

RUNTIMES = {"opencv": {"title": "OpenCV", "environment": "opencv", "optional": True}}
SCRIPT = """\
import cv2
import onnx

graph, net = onnx.load("model.onnx").graph, cv2.dnn.readNetFromONNX("model.onnx")
for name in [value.name for value in graph.input if value.name in feeds]:
    net.setInput(cv2.Mat(feeds[name], wrap_channels=False), name)
return [np.array(output) for output in net.forward([value.name for value in graph.output])]
"""
WRAPPING = r"OpenCV\(.*?\) \S+ error: \(.*?\) | ?in function '.*'(\n> :)?|(?m:^> ?)"
LACKS_OPERATOR = ((r"Unsupported operations:[\s>]*([^\n]*\w)", r"the operators \1"),)
LACKS_FEATURE = ((r"-213:The function/feature is not implemented\) ([^\n]{1,160}?) in function", r"this: \1"),)


def load(path: str, feeds: Feeds) -> Runner:
    cv2.setNumThreads(0)
    names = [value.name for value in onnx.load(path, format="protobuf", load_external_data=False).graph.output]
    net = cv2.dnn.readNetFromONNX(path)

    def feed(feeds: Feeds) -> None:
        for name, array in feeds.items():
            # A plain array of three axes would be taken for an image with channels.
            net.setInput(cv2.Mat(array, wrap_channels=False), name)

    def run(feeds: Feeds) -> list[Any]:
        feed(feeds)
        return [output.copy() for output in net.forward(names)]

    feed(feeds)  # reading only warns of a missing operator, and this raises
    return run
