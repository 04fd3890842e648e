"""onnxruntime-web's WebAssembly build, in Node. ort_web.cjs is the other end."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

import ml_dtypes  # noqa: F401 - which gives numpy the name bfloat16
import numpy as np

from harness.facts.runs import PROGRAMS, Lack
from harness.workers.onnx import graphs
from harness.workers.process.failures import MachineError
from harness.workers.runtimes import Feeds, Runner, _ort_errors, first_match

RUNTIMES = {
    "ort-web": {
        "title": "ONNX Runtime Web",
        "environment": "web",
        "optional": True,
        "is_ort": True,
        "names_device": True,
        "slowness": 8,
    }
}
SCRIPT = """\
# It needs Node, and onnxruntime-web where Node finds it: npm install onnxruntime-web, and set NODE_PATH.
import json
import subprocess

source = '''
const fs = require("fs"), ort = require("onnxruntime-web");
ort.env.wasm.numThreads = 1;
const kinds = {float32: Float32Array, float64: Float64Array, float16: Uint16Array, int64: BigInt64Array,
  int32: Int32Array, int16: Int16Array, int8: Int8Array, uint8: Uint8Array, bool: Uint8Array};
const externalData = ["model.onnx.data"].filter(fs.existsSync).map((path) => ({path, data: fs.readFileSync(path)}));
ort.InferenceSession.create(fs.readFileSync("model.onnx"), {externalData}).then(async (session) => {
  const given = JSON.parse(fs.readFileSync(0)), feeds = {};
  for (const name of session.inputNames) {
    const [type, shape, hex] = given[name];
    feeds[name] = new ort.Tensor(type, new kinds[type](new Uint8Array(Buffer.from(hex, "hex")).buffer), shape);
  }
  const outputs = await session.run(feeds);
  const hex = ({buffer, byteOffset, byteLength}) => Buffer.from(buffer, byteOffset, byteLength).toString("hex");
  const inOrder = session.outputNames.map((name) => outputs[name]);
  console.log(JSON.stringify(inOrder.map((one) => [one.type, one.dims, hex(one.data)])));
}).catch((error) => { console.error(error.message); process.exitCode = 1; });
'''
given = {name: [array.dtype.name, array.shape, array.tobytes().hex()] for name, array in feeds.items()}
done = subprocess.run(["node", "-e", source], input=json.dumps(given), capture_output=True, text=True)
if done.returncode:
    raise RuntimeError(done.stderr.strip().splitlines()[-1])
answer = json.loads(done.stdout.splitlines()[-1])
return [np.frombuffer(bytes.fromhex(data), dtype).reshape(shape) for dtype, shape, data in answer]
"""
WRAPPING = r"(Can't create a session|failed to call OrtRun\(\))\. ERROR_CODE: \d+, ERROR_MESSAGE: "
_FEATURES = (
    (r"(?i)non-tensor (value|type)[^\n]*", "a way to give JavaScript a value that is no tensor"),
    (r"(?i)unsupported (?:data|tensor) type: (\w+)", r"a tensor in JavaScript of the type \1"),
    (r"ERROR_CODE: 9, ERROR_MESSAGE: ([^\n]{1,200})", r"something that the graph needs: \1"),
)


def load(path: str, feeds: Feeds) -> Runner:
    node = _Node()
    weights = [sidecar.location for sidecar in graphs.sidecars(graphs.load(path))]
    node.ask({"model": path, "weights": weights}, [])

    def run(feeds: Feeds) -> list[Any]:
        for name, array in feeds.items():
            if not isinstance(array, np.ndarray):
                raise RuntimeError(f"the input {name} is a non-tensor value")
        described = [{"name": name, **_described(array)} for name, array in feeds.items()]
        return node.ask({"feeds": described}, [array for array in feeds.values() if array.dtype.kind not in "OU"])

    return run


def lacks(error_text: str) -> Lack | None:
    return _ort_errors.lacks(error_text) or first_match(error_text, (), _FEATURES)


def prepare() -> None:
    """Have the environment's own Node and onnxruntime-web found first."""
    own = {"PATH": os.path.join(sys.prefix, PROGRAMS, "bin"), "NODE_PATH": os.path.join(sys.prefix, "node_modules")}
    for name, folder in own.items():
        os.environ[name] = os.pathsep.join(filter(None, (folder, os.environ.get(name))))


def device() -> str:
    version = subprocess.check_output(["node", "--version"], text=True).strip()
    return f"WebAssembly in Node {version.lstrip('v')}"


class _Node:
    """A message is a line of JSON, and then the bytes of its tensors."""

    def __init__(self) -> None:
        reading, writing = os.pipe()  # since ONNX Runtime prints freely
        self._process: Any = subprocess.Popen(
            ["node", os.path.splitext(__file__)[0] + ".cjs", str(writing)],
            stdin=subprocess.PIPE,
            pass_fds=[writing],
        )
        os.close(writing)
        self._replies = os.fdopen(reading, "rb")

    def ask(self, message: dict[str, Any], arrays: list[Any]) -> list[Any]:
        content = json.dumps(message).encode()
        self._process.stdin.write(
            b"".join([len(content).to_bytes(8, "little"), content, *(one.tobytes() for one in arrays)])
        )
        self._process.stdin.flush()
        line = self._replies.readline()
        if not line:
            code = self._process.wait()
            if code < 0:  # this job ends as Node did
                os.kill(os.getpid(), -code)
            raise MachineError(f"Node ended with status {code}")
        reply = json.loads(line)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return list(map(self._read, reply["outputs"]))

    def _read(self, output: dict[str, Any]) -> Any:
        if output["type"] == "string":
            return np.array(output["strings"], str).reshape(output["shape"])
        return np.frombuffer(self._replies.read(output["size"]), output["type"]).reshape(output["shape"])


def _described(array: Any) -> dict[str, Any]:
    if array.dtype.kind in "OU":
        return {"type": "string", "shape": array.shape, "strings": array.ravel().tolist()}
    return {"type": array.dtype.name, "shape": array.shape, "size": array.nbytes}
