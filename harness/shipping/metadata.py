"""What a shipped file says of its own proof. It goes to strangers, so it holds no code or file name of the user's."""

import ast
import importlib.metadata

import msgspec

from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.fixes.fix import Proven
from harness.results.probes import Assumption, Probes
from harness.results.quoting import masked

KEY = "torch_onnx_harness"
_NOTE = "a note on the probes, which only the results hold"


def record(proven: Proven) -> str:
    """Say what was verified, as JSON. docs/exporting.md lists its keys."""
    trial, first, settings = proven.trial, proven.cells[0], proven.trial.session.settings
    environments = {
        cell.runtime: trial.session.constant(matrix().runtime_named(cell.runtime).environment) for cell in proven.cells
    }
    narrowed = proven.narrowed
    said = {
        "harness": importlib.metadata.version("torch-onnx-harness"),
        "model": first.function,
        "torch": first.torch,
        "exporter": first.exporter,
        "opset": first.opset,
        "call": _without_users_text(first.call),
        "changes": proven.summary,
        "precision": narrowed and {"dtype": narrowed.precision, "method": narrowed.method, "wide": narrowed.wide},
        "tolerance": trial.tolerance or "automatic",
        "metrics": [minimum.flag for minimum in settings.minimums] + (["--metric"] if settings.metric else []),
        "min_share": settings.min_share,
        "runtimes": {
            cell.runtime: {
                "packages": environment.inventory.packages,
                "probes": _figures(cell.probes) if cell.probes else None,
                "inputs": cell.data.count if cell.data else 0,
                "steps": cell.drift.steps if cell.drift else 0,
                "assumptions": [Assumption(text=one.text, source="", code="") for one in cell.assumptions],
            }
            for cell in proven.cells
            if isinstance(environment := environments[cell.runtime], Environment)
        },
    }
    return msgspec.json.encode(said).decode()


def _figures(probes: Probes) -> Probes:
    """A note may quote the model's own errors."""
    return msgspec.structs.replace(probes, notes=(_NOTE,) * len(probes.notes), failed=None)


def _without_users_text(call: str) -> str:
    """The call is the harness's own code, but for any text of the example that a wrapper passes on to the model."""
    passing = [
        node
        for node in ast.walk(ast.parse(call))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "self.model"
    ]
    return masked(call, [node for found in passing for node in ast.walk(found)])
