"""ONNX Runtime's execution providers: choosing one, and seeing which nodes it really took."""

from __future__ import annotations

import json
import os
from typing import Any

import onnxruntime

from harness.facts import NodePlacement
from harness.workers.process import jobs
from harness.workers.process.failures import RefusedError

_OTHER_NAMES = {"onednn": "dnnl", "directml": "dml"}


def named(name: str) -> str:
    available = {_short(provider): str(provider) for provider in onnxruntime.get_available_providers()}
    found = available.get(_OTHER_NAMES.get(_short(name), _short(name)))
    if found is None:
        raise RefusedError(
            f"this build of ONNX Runtime has no provider {name!r}. It has: {', '.join(available)}. "
            "Choose another build or a local wheel with --with, as in --with onnxruntime-openvino, "
            "or one that you have with --runtime-python"
        )
    return found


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
