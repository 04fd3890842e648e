"""What a run is asked to do, from flags, from [tool.harness] or from the Python API."""

import ast
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

from msgspec import Struct, field
from msgspec.structs import replace

from harness import flags
from harness.errors import UsageError, unknown
from harness.facts import NamedBound
from harness.files import read_toml
from harness.flags import EXPORTERS, EqualAxes, Flag, Named, NewName, StatePair, matrix, number
from harness.results.metrics import Metric, Minimum
from harness.results.vocabulary import ExportType

USUAL_PROBES = 48
ABOUT_SCRIPTS = ("torch", "python")
ON_REQUEST = ("axis-name", "output-name", "build-for-scripts")  # `model_options` adds these only when asked
ABOUT_MODELS = ("exporter", "export-type", "opset", "probes", "equal-axes", "probe-nan", "shard", "pristine")


def _usual_jobs() -> int:
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)


def _usual_memory() -> int:
    import psutil

    return psutil.virtual_memory().total * 3 // 4


def _own(parse: Callable[[Any], Any], metavar: str) -> Flag:
    return Flag(parse, metavar, is_for_users_models=True)


class Settings(Struct, frozen=True, kw_only=True):
    """A field with a Flag is a flag, a key of [tool.harness] and a keyword of the API. Its docstring is its help."""

    torch: Annotated[tuple[str, ...], Flag(flags.releases, "RELEASES")] = ()
    """1.12.0, 1.12, torch112, latest or all. Default: this Python's torch, else latest."""
    python: Annotated[Path | None, Flag(Path, "PATH")] = None
    """Export in an existing interpreter or virtual environment, which is never modified."""
    requirements: Annotated[tuple[str, ...], Flag(flags.requirements, "REQUIREMENT", name="with")] = ()
    """Add or override a package, beside torch or in the runtime that it names."""
    exporters: Annotated[tuple[str, ...], Flag(flags.exporters, "NAMES", name="exporter")] = ()  # empty for all
    """torchscript, dynamo, dynamo_export or all; ortmodule or ortmodule-native."""
    export_types: Annotated[tuple[ExportType, ...], Flag(flags.export_types, "NAMES", name="export-type")] = tuple(
        ExportType
    )
    """ONNX, ONNX_ATEN, ONNX_ATEN_FALLBACK, ONNX_FALLTHROUGH or all."""
    opsets: Annotated[tuple[int | str | None, ...], Flag(flags.opsets, "OPSETS", name="opset")] = ()  # None is default
    """Numbers, default or all. Default: the exporter's, and those that a case names."""
    runtimes: Annotated[tuple[str, ...], Flag(flags.runtimes, "NAMES", name="runtime")] = field(
        default_factory=lambda: matrix().default_runtimes
    )  # a host brings its own
    """ort, tvm, ort-web, ort:webgpu, ort-arm64, ort@1.18, openvino, and more. Default: ort and tvm; ort for a file."""
    runtime_python: Annotated[Path | None, Flag(Path, "PATH")] = None
    """Run graphs in an existing interpreter or virtual environment, which is never modified. Default runtime: ort."""
    provider_options: Annotated[tuple[str, ...], Flag(flags.assignments, "KEY=VALUE", name="provider-option")] = ()
    """An option of the provider that --runtime ort:PROVIDER names. library=PATH loads a plugin."""
    ort_library: Annotated[Path | None, Flag(Path, "PATH")] = None
    """The libonnxruntime that ort-c loads. Default: the one in the wheel."""
    rtol: Annotated[float | None, Flag(number(0, 1e30), "NUMBER")] = None
    """Relative tolerance, in place of the usual rule."""
    atol: Annotated[float | None, Flag(number(0, 1e30), "NUMBER")] = None
    """Absolute tolerance, in place of the usual rule."""
    inputs: Annotated[Named | None, _own(flags.path_or_function, "PATH")] = None
    """Real inputs: an .npz, a folder of them, a recording, or FILE.py:NAME, a function that yields examples."""
    min_snr: Annotated[tuple[Minimum, ...], Flag(flags.minimums(Metric.SNR, -200, 200), "[NAME=]DB")] = ()
    """The lowest signal-to-noise ratio that is accepted, of each quantised float output or of the one named."""
    min_cosine: Annotated[tuple[Minimum, ...], _own(flags.minimums(Metric.COSINE, -1, 1), "[NAME=]X")] = ()
    """The lowest cosine similarity that is accepted of a row along the last axis, in place of the usual rule."""
    min_top1: Annotated[tuple[Minimum, ...], _own(flags.minimums(Metric.TOP1, 0, 1), "[NAME=]X")] = ()
    """The least share of rows whose largest element must be the same one, in place of the usual rule."""
    min_matched: Annotated[tuple[Minimum, ...], _own(flags.minimums(Metric.MATCHED, 0, 1), "[NAME=]X")] = ()
    """The least share of rows that must have a partner, in any order, in place of the usual rule."""
    metric: Annotated[Named | None, _own(flags.function, "FILE.py:NAME")] = None
    """Your own rule: NAME(expected, actual) gets two dicts of arrays, and returns whether they agree."""
    min_share: Annotated[float, _own(number(1e-9, 1), "X")] = 1.0
    """The share of inputs that must meet the metrics. Default: 1."""
    state: Annotated[tuple[StatePair, ...], _own(flags.state_pairs, "INPUT=OUTPUT")] = ()
    """An output that is fed to an input on the next call. The graph is then also run as a stream."""
    steps: Annotated[int | None, _own(number(0, 10**9, int), "N")] = None
    """The length of that stream, or 0 for none. Default: 4096, more while the error grows, and 32 for a cache."""
    waived: Annotated[tuple[str, ...], Flag(flags.names, "NAME", name="waive")] = ()
    """An output of a file, or a file that a script left, that may pass without being compared with anything."""
    probes: Annotated[int, Flag(number(0, 1000, int), "N")] = 0
    """Try up to N more inputs on each graph that passes. Default: 48 for your own models, and else 0."""
    bounds: Annotated[tuple[NamedBound, ...], Flag(flags.bounds, "NAME=LOW..HIGH", name="bound")] = ()
    """Keep probes within a range: x=0..1 for the values of x, and x.1=1..512 for the size of its axis 1."""
    equal_axes: Annotated[tuple[EqualAxes, ...], Flag(flags.equal_axes, "INPUT.AXIS=INPUT.AXIS")] = ()
    """Axes that always have one size in your inputs, so that no probe sets them apart: x.0=cond.0."""
    probe_nan: Annotated[bool, Flag(flags.switch)] = False
    """Also try a NaN in each float input."""
    axis_names: Annotated[
        tuple[NewName, ...], Flag(flags.axis_names, "INPUT.AXIS=NAME", name="axis-name", is_for_users_models=True)
    ] = ()
    """Name a dynamic axis of the file, and those that always have its size: x.1=frames."""
    output_names: Annotated[
        tuple[NewName, ...], Flag(flags.output_names, "OUTPUT=NAME", name="output-name", is_for_users_models=True)
    ] = ()
    """Rename an output of the file: output=logits."""
    out: Annotated[Path, Flag(Path, "DIR")] = Path("reports/latest")
    """Where results.json and index.html go. Default: reports/latest."""
    verbose: Annotated[bool, Flag(flags.switch, is_for_users_models=True)] = False
    """Also print each model's table, what its passes cover, the exporter's warnings and all code."""
    shard: Annotated[tuple[int, int] | None, Flag(flags.shard, "I/N")] = None
    """Run a stable share of the cases, with I from 1."""
    timeout: Annotated[float, Flag(number(0.001, 1e6), "SECONDS")] = 300
    """The deadline of one step, such as an export or a run. Default: 300."""
    memory: Annotated[int, Flag(flags.size, "SIZE")] = field(default_factory=_usual_memory)
    """The memory cap of one step, such as 4G. Default: 3/4 of the machine's."""
    store_limit: Annotated[int, Flag(flags.size, "SIZE")] = 2 * 2**30
    """The size that the store of results is kept under. Default: 2G."""
    cache: Annotated[bool, Flag(lambda value: not flags.switch(value), name="no-cache")] = True
    """Ignore stored results. Environments stay."""
    pristine: Annotated[bool, Flag(flags.switch)] = False
    """Leave dynamo's set-up to each export, as check, explain and bisect always do."""
    build_for_scripts: Annotated[bool, Flag(flags.switch)] = False
    """Build an environment of several GB, with torch and a runtime, if a standalone script needs one to be tried in."""
    jobs: Annotated[int, Flag(number(1, 256, int), "N", short=("-j",))] = field(default_factory=_usual_jobs)
    """Jobs at a time. Default: the cores, up to 8."""
    bulk: bool = False  # whether the command is one that may use workers/exporters/shortcut.py. No flag sets it
    writes: bool = True  # false for a call of the Python API without `out`

    @property
    def minimums(self) -> tuple[Minimum, ...]:
        return (*self.min_snr, *self.min_cosine, *self.min_top1, *self.min_matched)


def _declared_flags() -> Iterator[Flag]:
    lines = ast.iter_child_nodes(ast.parse(inspect.getsource(Settings)).body[0])  # Python drops a field's docstring
    after: dict[str, Any] = {ast.unparse(line).partition(":")[0]: following for line, following in pairwise(lines)}
    for name, hint in get_type_hints(Settings, include_extras=True).items():
        for flag in getattr(hint, "__metadata__", ()):
            flag = flag._replace(name=flag.name or name.replace("_", "-"), help=ast.literal_eval(after[name].value))
            yield flag._replace(field=name, repeats=... in get_args(hint.__origin__))


FLAGS = {flag.name: flag for flag in _declared_flags()}
SHARED_FLAGS = tuple(name for name, flag in FLAGS.items() if not flag.is_for_users_models)


def bulk_defaults() -> Settings:
    """For the commands that export many small models."""
    return Settings(bulk=True)


def check_defaults() -> Settings:
    """Users' own models go through the two exporters that people choose between, as plain ONNX."""
    return Settings(exporters=("torchscript", "dynamo"), export_types=(ExportType.ONNX,), probes=USUAL_PROBES)


def file_defaults() -> Settings:
    """A file that is shipped must pass in every runtime that is asked for, so only the usual one is."""
    return replace(check_defaults(), runtimes=("ort",))


def comparison_settings(given: Mapping[str, Any], paths: Collection[Path], near: Path | None = None) -> Settings:
    """A comparison has no model, and a recording or a script brings its own inputs."""
    has_script = any(path.suffix.lower() == ".py" for path in paths)
    for name in (*ABOUT_MODELS, *(() if has_script else ABOUT_SCRIPTS)):
        if given.get(FLAGS[name].keyword):
            about = "script" if name in ABOUT_SCRIPTS else "model"
            raise UsageError(f"--{name} is about a {about}, and `compare` has none")
    if has_script or any(path.is_dir() for path in paths):
        side = "script" if has_script else "recording"
        if given.get("inputs"):
            raise UsageError(f"a {side} holds its own inputs, so drop --inputs")
        if given.get("state") or given.get("steps"):
            raise UsageError(f"a {side} cannot be run on its own state, so --state and --steps need two files")
    return read_settings(given, replace(file_defaults(), writes=near is None or given.get("out") is not None), near)


def generated_defaults() -> Settings:
    """Drawn and swept models are many and small, and are exported as users' own are."""
    return replace(check_defaults(), bulk=True, probes=0)


def refuse_export_flags(given: Mapping[str, Any], instead: str | None) -> None:
    """A flag that would be ignored is refused. `instead` names what takes the place of the harness's own export."""
    if instead:
        for name in ("exporter", "export-type", "opset"):
            if given.get(FLAGS[name].keyword):
                raise UsageError(f"--{name} says how the harness exports, and with {instead} it exports nothing")


class _Project(Struct):
    tool: dict[str, Any] = {}


def read_settings(given: Mapping[str, Any], defaults: Settings | None = None, near: Path | None = None) -> Settings:
    """`given` over the nearest pyproject.toml's [tool.harness] over `defaults`. Keys are the flags' names."""
    path, table = _project_table(near or Path.cwd())
    try:
        from_file = _parse(table, path.parent)
    except UsageError as error:
        raise UsageError(f"{path}, [tool.harness]: {error}") from error
    from_call = _parse({key: value for key, value in given.items() if value not in (None, (), [])}, Path())
    if from_call.keys() & {"torch", "python"}:
        from_file = {name: value for name, value in from_file.items() if name not in ("torch", "python")}
    if defaults is None or defaults.bulk:
        from_file = {
            FLAGS[name].field: from_file[FLAGS[name].field] for name in SHARED_FLAGS if FLAGS[name].field in from_file
        }
    settings = replace(defaults or Settings(), **{**from_file, **from_call})
    for name, named in (("inputs", settings.inputs), ("metric", settings.metric)):
        if named and not named.path.exists():
            raise UsageError(f"--{name} {named.path}: no such file or folder")
    if settings.min_share < 1 and not (settings.minimums or settings.metric):
        raise UsageError("--min-share is the share of inputs that must meet a metric: give one, such as --min-cosine")
    if settings.python and settings.torch:
        raise UsageError("--python and --torch both choose the torch to export with: give one")
    _check_provider_options(settings)
    if settings.ort_library and "ort-c" not in settings.runtimes:
        raise UsageError("--ort-library is the library of the runtime ort-c: add --runtime ort-c")
    if settings.ort_library and not settings.ort_library.is_file():
        raise UsageError(f"--ort-library {settings.ort_library}: no such file")
    if settings.runtime_python and "runtimes" not in {*from_file, *from_call}:
        settings = replace(settings, runtimes=("ort",))
    for name in settings.runtimes:
        if matrix().runtime_named(name).is_built_by_user and not settings.runtime_python:
            raise UsageError(f"no package holds {name}: build it, and give that build's Python with --runtime-python")
    if settings.runtime_python and len({matrix().runtime_named(name).environment for name in settings.runtimes}) > 1:
        raise UsageError("--runtime-python holds one runtime, and --runtime names several that are installed apart")
    return _with_hosts(settings, named={*from_file, *from_call})


def _check_provider_options(settings: Settings) -> None:
    if settings.provider_options and sum(name.startswith("ort:") for name in settings.runtimes) != 1:
        raise UsageError("--provider-option is for one provider: name it with --runtime ort:PROVIDER")
    has_rule = settings.rtol or settings.atol or settings.minimums or settings.metric
    if "use_tf32=1" in settings.provider_options and not has_rule:
        raise UsageError(
            "TF32 keeps 10 bits of each product, which float32's rule would call a fault. "
            "Say what you accept, with --rtol and --atol or with a metric such as --min-cosine"
        )


def _with_hosts(settings: Settings, named: set[str]) -> Settings:
    """A host and its runtime only work together, so naming one brings the other."""
    hosted = matrix().hosted
    own = {host.runtime: name for name, host in matrix().host.items()}
    exporters, runtimes = settings.exporters, settings.runtimes
    if "exporters" not in named and own.keys() & runtimes:
        ordinary = (exporters or EXPORTERS) if set(runtimes) - own.keys() else ()
        exporters = (*ordinary, *(own[name] for name in runtimes if name in own))
    brought = {hosted[name].runtime for name in exporters if name in hosted}
    has_ordinary = not exporters or bool(set(exporters) - hosted.keys())
    if "runtimes" in named:
        for runtime in runtimes:
            if runtime not in brought if runtime in own else not has_ordinary:
                raise UsageError(f"--runtime {runtime} cannot run what --exporter {','.join(exporters)} makes")
    ordinary = tuple(name for name in runtimes if name not in own)
    if has_ordinary and not ordinary:
        raise UsageError(f"--runtime {runtimes[0]} only runs what --exporter {own[runtimes[0]]} makes")
    return replace(settings, exporters=exporters, runtimes=ordinary)


def size_text(size: int) -> str:
    if size < 2**20:
        return f"{size / 2**10:.4g} KB"
    return f"{size / 2**30:.3g} GB" if size >= 2**30 else f"{size / 2**20:.4g} MB"


def _project_table(start: Path) -> tuple[Path, dict[str, Any]]:
    for folder in (start, *start.parents):
        if (path := folder / "pyproject.toml").is_file():
            table = read_toml(path, _Project).tool.get("harness", {})
            if not isinstance(table, dict):
                raise UsageError(f"{path}: tool.harness must be a table")
            return path, table
    return start, {}


def _parse(given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    parsed = {}
    for spelling, value in given.items():
        key = spelling.replace("_", "-").rstrip("-")
        if key not in FLAGS:
            raise unknown("setting", spelling, FLAGS)
        name = FLAGS[key].field
        try:
            parsed[name] = FLAGS[key].parse(value)
        except (TypeError, ValueError) as error:
            shown = ", ".join(map(repr, value)) if value and isinstance(value, tuple) else repr(value)
            raise UsageError(f"{key} cannot be {shown}: {error}") from error
        if isinstance(parsed[name], Path):
            parsed[name] = folder / parsed[name].expanduser()
        elif isinstance(parsed[name], Named):
            parsed[name] = parsed[name]._replace(path=folder / parsed[name].path.expanduser())
    return parsed
