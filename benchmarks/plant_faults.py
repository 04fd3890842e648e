"""Write faulty copies of a graph, each with one fault: python plant_faults.py [GRAPH FOLDER]... It needs onnx."""

import copy
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

OF_EACH_KIND = 3


def weights(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    constants = [each.t for node in model.graph.node for each in node.attribute if each.HasField("t")]
    return [each for each in (*model.graph.initializer, *constants) if each.data_type == onnx.TensorProto.FLOAT]


def with_a_wrong_weight(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """One element of one tensor is off by 1%."""
    for at in range(len(weights(model))):
        tensor = weights(faulty := copy.deepcopy(model))[at]
        values = numpy_helper.to_array(tensor).copy()
        if (candidates := np.flatnonzero(values)).size:
            values.flat[random.choice(candidates)] *= 1.01
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
            yield faulty


def with_a_wrong_attribute(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """A float is doubled, or an integer is switched between 0 and 1."""
    for at, node in enumerate(model.graph.node):
        for position, attribute in enumerate(node.attribute):
            if attribute.type in (onnx.AttributeProto.FLOAT, onnx.AttributeProto.INT) and attribute.name != "to":
                changed = (faulty := copy.deepcopy(model)).graph.node[at].attribute[position]
                if attribute.type == onnx.AttributeProto.FLOAT:
                    changed.f *= 2
                else:
                    changed.i = int(not attribute.i)
                yield faulty


def with_a_dropped_node(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """A node hands on its first input."""
    for at, node in enumerate(model.graph.node):
        if node.input and len(node.output) == 1 and node.op_type != "Identity":
            faulty = copy.deepcopy(model)
            faulty.graph.node[at].CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
            yield faulty


if __name__ == "__main__":
    random.seed(0)
    for graph, folder in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        kinds = {"weight": with_a_wrong_weight, "attribute": with_a_wrong_attribute, "node": with_a_dropped_node}
        for kind, plant in kinds.items():
            copies = list(plant(onnx.load(graph)))
            for number, faulty in enumerate(random.sample(copies, min(OF_EACH_KIND, len(copies)))):
                onnx.save(faulty, Path(folder) / f"{kind}-{number}.onnx")
