"""Reading the description of each runtime from its file. The file imports the runtime, so it is only parsed."""

import ast
import importlib.metadata
import importlib.util
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from harness.errors import UsageError

BUILT_IN = Path(__file__).parent.parent / "workers" / "runtimes"
USUAL = ("ort", "tvm", "ort-noopt", "reference", "ort-c")  # in the order in which results list them
ENTRY_POINTS = "torch_onnx_harness.runtimes"


class Runtime(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: str
    environment: str  # a constant one of the matrix, or a new one that holds `packages`
    packages: tuple[str, ...] = ()
    python: str = "3.11"
    options: dict[str, bool | str] = field(default_factory=dict)  # for its `load`
    script_values: dict[str, str] = field(default_factory=dict)  # for each $name in its script
    default: bool = False
    optional: bool = False  # `--runtime all` leaves it out
    threads: bool = False  # its `load` takes `threads=True`, for the runtime's default threads in place of one
    compiles: bool = False  # anew for each shape, so it gets fewer sizes to probe
    is_built_by_user: bool = False  # no package has it, so it needs --runtime-python
    is_ort: bool = False  # it is a build or a provider of ONNX Runtime, and so shares its optimizer
    names_device: bool = False  # its `device(**options)` says what runs the graph
    slowness: float = 1  # how many times longer than ONNX Runtime it takes. A large model then gets fewer probes
    # The rest is not for a description to give.
    module: str = ""  # the name of a built-in file, or the path of another package's
    script: str = ""
    hosted: bool = False  # it runs the model inside its host, and takes no file


def described_runtimes() -> dict[str, Runtime]:
    """Return the built-in runtimes, the usual ones first, and then those of other packages."""
    built_in = [pair for path in sorted(BUILT_IN.glob("[a-z]*.py")) for pair in _read(path, path.stem)]
    described = dict(built_in)
    found = {name: described[name] for name in (*USUAL, *described)}
    for entry in importlib.metadata.entry_points(group=ENTRY_POINTS):
        spec = importlib.util.find_spec(entry.module)
        if spec is None or spec.origin is None:
            raise UsageError(f"the runtime {entry.name} names the module {entry.module}, which is not installed")
        for name, runtime in _read(Path(spec.origin), spec.origin):
            found.setdefault(name, msgspec.structs.replace(runtime, default=False, optional=True))
    return found


def _read(path: Path, module: str) -> Iterator[tuple[str, Runtime]]:
    try:
        assignments = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.Assign)]
        values = {ast.unparse(node.targets[0]): node.value for node in assignments}
        described = msgspec.convert(ast.literal_eval(values["RUNTIMES"]), dict[str, Runtime])
        script = ast.literal_eval(values["SCRIPT"]) if "SCRIPT" in values else ""
    except (KeyError, SyntaxError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} does not describe a runtime in a literal called RUNTIMES: {error}") from error
    for name, runtime in described.items():
        yield name.lower(), msgspec.structs.replace(runtime, module=module, script=script)
