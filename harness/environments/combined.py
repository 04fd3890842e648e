"""An environment that holds both torch and a runtime, for a script that imports both."""

from collections.abc import Sequence

from msgspec.structs import replace
from packaging.version import Version

from harness.environments.build import ensure, is_built
from harness.environments.environment import Environment
from harness.environments.matrix import distribution
from harness.environments.specs import constant_spec, torch_spec
from harness.errors import BrokenEnvironmentError

# What can change the outcome. The rest, such as torch's CUDA libraries, depends on the platform.
_PINNED = ("torch", "onnx", "numpy", "protobuf", "ml-dtypes", "packaging", "apache-tvm", "openvino", "opencv")


def with_runtime(
    own: Environment, constant: str, requirements: Sequence[str], *, may_build: bool = True
) -> Environment | BrokenEnvironmentError:
    """Add the runtime of a constant environment to a torch's. Its newest release may not fit an old torch."""
    runtime = constant_spec(constant, requirements)
    name = distribution((*runtime.added, *runtime.packages)[0])
    if name in own.inventory.packages and not runtime.added:
        return own
    newest = [pin.replace("==", "<=") for pin in runtime.pins.split() if pin.startswith(f"{name}==")]
    spec = torch_spec(own.torch, requirements)
    pins = spec.pins if own.folder else "\n".join(pin for pin in telling_pins(own) if " @ " not in pin)
    spec = replace(
        spec, added=(*spec.added, *(runtime.added or newest or runtime.packages[:1])), pins=pins, locked=False
    )
    if name == "apache-tvm" and "onnxscript" not in own.inventory.packages:
        # TVM reads graphs with a newer onnx than these releases pin, and their exporter uses none.
        packages = tuple("onnx" if distribution(package) == "onnx" else package for package in spec.packages)
        pins = "\n".join(pin for pin in pins.splitlines() if not pin.startswith(("onnx==", "protobuf==")))
        spec = replace(spec, packages=packages, pins=pins)
    if not (may_build or is_built(spec)):
        return BrokenEnvironmentError(
            f"no environment holds both torch {own.torch} and {name}. "
            f"Add --build-for-scripts to build one, which takes up to {spec.gigabytes:g} GB"
        )
    try:
        return ensure(spec)
    except BrokenEnvironmentError as error:
        return error


def telling_pins(environment: Environment, packages: Sequence[str] = ()) -> list[str]:
    added = {distribution(requirement): requirement for requirement in (*environment.added, *packages)}
    return [
        added[name] if " @ " in added.get(name, "") else f"{name}=={Version(version).public}"
        for name, version in environment.inventory.packages.items()
        if name.startswith(_PINNED) or name in added
    ]
