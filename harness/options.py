# Generated from Settings, for type checkers, by: python -m tests.frontends.write_options
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict


class Options(TypedDict, total=False):
    """The flags of `harness check`. Those left out come from [tool.harness]. Without `out`, nothing is written."""

    no_workarounds: bool
    torch: str | Sequence[str]
    python: str | os.PathLike[str]
    with_: str | Sequence[str]
    exporter: str | Sequence[str]
    export_type: str | Sequence[str]
    opset: int | str | Sequence[int | str]
    runtime: str | Sequence[str]
    runtime_python: str | os.PathLike[str]
    provider_option: str | Sequence[str]
    ort_library: str | os.PathLike[str]
    rtol: float
    atol: float
    inputs: str | os.PathLike[str] | Callable[..., Any]
    min_snr: float | str | Sequence[float | str] | Mapping[str, float]
    min_cosine: float | str | Sequence[float | str] | Mapping[str, float]
    min_top1: float | str | Sequence[float | str] | Mapping[str, float]
    min_matched: float | str | Sequence[float | str] | Mapping[str, float]
    metric: str | os.PathLike[str] | Callable[..., Any]
    min_share: float
    state: str | Sequence[str] | Mapping[str, str]
    steps: int
    waive: str | Sequence[str]
    probes: int
    bound: str | Sequence[str] | Mapping[str, tuple[float | None, float | None]]
    equal_axes: str | Sequence[str]
    probe_nan: bool
    axis_name: str | Sequence[str] | Mapping[str, str]
    output_name: str | Sequence[str] | Mapping[str, str]
    out: str | os.PathLike[str]
    verbose: bool
    shard: str
    timeout: float
    memory: str
    store_limit: str
    no_cache: bool
    pristine: bool
    build_for_scripts: bool
    jobs: int
