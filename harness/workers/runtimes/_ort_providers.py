"""ONNX Runtime's execution providers: choosing one, and seeing which nodes it really took."""

from __future__ import annotations

import functools
import importlib
import json
import os
import pkgutil
from typing import Any, Mapping, NamedTuple, Sequence

import onnxruntime

from harness.facts.runs import NodePlacement
from harness.workers.process import jobs
from harness.workers.process.failures import RefusedError
from harness.workers.runtimes import _processor

_OTHER_NAMES = {"onednn": "dnnl", "directml": "dml"}
_BUILT_IN = tuple(onnxruntime.get_available_providers())


class Chosen(NamedTuple):
    name: str
    listed: list[Any] | None  # for the session's `providers`. A plugin goes into the session's options instead


def choose(name: str, given: Mapping[str, str], session_options: Any) -> Chosen:
    """The option `library` is the path of a plugin that comes in no package."""
    options = dict(given)
    built_in = {_short(provider): str(provider) for provider in _BUILT_IN}
    library, short = options.pop("library", None), _OTHER_NAMES.get(_short(name), _short(name))
    if options.get("use_tf32", "0") == "0":  # TF32 keeps 10 bits of a float32 product, which would read as a fault
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
        if short == "cuda":
            options["use_tf32"] = "0"
    if short in built_in and not library:
        return Chosen(built_in[short], [(built_in[short], options) if options else built_in[short]])
    devices = [device for device in _plugin_devices(library) if _short(device.ep_name) == short]
    if not devices:
        known = dict.fromkeys([*built_in, *(_short(device.ep_name) for device in _plugin_devices(library))])
        raise RefusedError(
            f"this build of ONNX Runtime has no provider {name!r}. It has: {', '.join(known)}. "
            "Choose another build, a plugin or a local wheel with --with, as in --with onnxruntime-openvino, "
            "or one that you have with --runtime-python"
        )
    session_options.add_provider_for_devices(devices[:1], options)
    return Chosen(devices[0].ep_name, None)


def hardware(name: str) -> str:
    """Name the device of a provider, as far as ONNX Runtime does. One that it does not list may be on the CPU."""
    for device in getattr(onnxruntime, "get_ep_devices", list)():
        if _short(device.ep_name) == _short(name) and device.device.type.name != "CPU":
            found = device.device
            return str(found.metadata.get("Description") or f"{found.vendor} {found.type.name} {found.device_id:#x}")
    return f"the provider's default device, beside {_processor.described()}"


@functools.lru_cache(maxsize=None)
def _plugin_devices(library: str | None) -> Sequence[Any]:
    """Register the library, or else those of all plugin packages, whose modules are named and made alike."""
    modules = [one.name for one in pkgutil.iter_modules() if one.name.startswith("onnxruntime_ep_") and not library]
    paths = [library] if library else [importlib.import_module(name).get_library_path() for name in modules]
    for number, path in enumerate(paths):
        try:
            onnxruntime.register_execution_provider_library(f"plugin{number}", os.path.abspath(path))
        except Exception as error:
            raise RefusedError(f"the plugin {os.path.basename(path)} does not load: {error}") from None
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name not in _BUILT_IN] if paths else []


def watch(options: Any) -> None:
    """Have the session record where its nodes go."""
    if hasattr(onnxruntime.InferenceSession, "get_provider_graph_assignment_info"):
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    else:  # a profile tells too, though nodes that a provider fused count as one
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(jobs.folder(), ".profile")


def placement(session: Any, provider: str) -> NodePlacement:
    """Once the session has run."""
    if provider not in session.get_providers():
        raise RefusedError(f"{provider} is in this build but did not start: are its libraries and its device there?")
    if hasattr(session, "get_provider_graph_assignment_info"):
        parts = session.get_provider_graph_assignment_info()
        nodes = [(part.ep_name, node.op_type) for part in parts for node in part.get_nodes()]
    else:
        with open(session.end_profiling()) as stream:
            events = {event["name"]: event.get("args", {}) for event in json.load(stream)}
        nodes = [(event["provider"], event["op_name"]) for event in events.values() if "provider" in event]
    left = [operator for where, operator in nodes if where != provider]
    return NodePlacement(provider, len(nodes) - len(left), len(nodes), sorted(set(left)))


def _short(name: str) -> str:
    return name.lower().replace("executionprovider", "")
