"""Sonos's tract as a runtime: pip install examples/tract, and then harness check examples/tiny.py --runtime tract

The harness only reads this file in its own process. It imports it in an environment that it builds for `packages`.
"""

from collections.abc import Callable
from typing import Any

import tract

RUNTIMES = {"tract": {"title": "tract", "environment": "tract", "packages": ["tract==0.23.*"]}}
LACKS_OPERATOR = [(r"Unimplemented\((\w+)\)", r"the operator \1")]
SCRIPT = """\
import tract

model = tract.onnx().load("model.onnx")
names = [model.input_name(at) for at in range(model.input_count())]
return [output.to_numpy() for output in model.into_model().into_runnable().run([feeds[name] for name in names])]
"""


def load(path: str, feeds: dict[str, Any]) -> Callable[[dict[str, Any]], list[Any]]:
    runnable = tract.onnx().load(path).into_model().into_runnable()
    return lambda feeds: [output.to_numpy().copy() for output in runnable.run(list(feeds.values()))]
