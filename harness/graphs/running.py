"""Running a graph in a runtime, and reading what came of each input."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.errors import BrokenEnvironmentError
from harness.facts import Feed, File, Input
from harness.facts.feedback import Plan, Trace
from harness.facts.runs import NodePlacement, Repeated, Repeats, Run, Runs, RuntimeModule
from harness.files import file_digest
from harness.graphs import feeding
from harness.graphs.file import GraphFile, check_graph, reader_role
from harness.judge import status
from harness.judge.arrays import Array, arrays
from harness.judge.finding import PASS, Finding, Kind
from harness.judge.outcome import Outcome
from harness.results.vocabulary import Stage
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session


class GraphAnswer(Struct, frozen=True):
    """What a runtime made of one input."""

    finding: Finding  # a pass, unless it gave no outputs
    outputs: Sequence[Array] | None = None  # in the graph's order
    repeated: Repeated | None = None
    branch: bool | None = None  # of a merged file


class GraphAnswers(Struct, frozen=True, kw_only=True):
    """What a runtime made of some inputs."""

    answers: Sequence[GraphAnswer] = ()
    failure: Finding | None = None  # that left no input with an answer
    binding: feeding.Binding | None = None
    placement: NodePlacement | None = None
    folder: Path = Path()
    cached: bool = False


def run_on(
    session: Session,
    graph: GraphFile,
    runtime: str,
    inputs: Sequence[Input] | None,
    examples: Sequence[Sequence[Feed]],
    repeats: Repeats | None = None,
    scratch: Path | None = None,
) -> GraphAnswers:
    """Run the graph on a model's inputs. Without `inputs`, each example is in the graph's own order.

    With `scratch`, the outputs go there and not to the store.
    """
    if graph.host:
        return _read(session, graph, runtime, graph.host(examples), examples)
    binding = feeding.bind(graph, inputs, examples, scratch or session.store.scratch)
    if isinstance(binding, Finding):
        return GraphAnswers(failure=binding)
    fed = [None if isinstance(feeds, Finding) else feeds for feeds in binding.examples]
    read = _read(
        session, graph, runtime, run_graph(session, graph, runtime, fed, repeats, scratch=scratch), binding.examples
    )
    pairs = zip(read.answers, binding.branches, strict=False)
    return replace(read, answers=[replace(answer, branch=branch) for answer, branch in pairs], binding=binding)


def answers_of(
    session: Session, graph: GraphFile, runtime: str, examples: Sequence[Mapping[str, Feed]]
) -> Sequence[GraphAnswer]:
    """Run the graph on feeds that have its own names and order."""
    read = _read(session, graph, runtime, run_graph(session, graph, runtime, examples), examples)
    return [GraphAnswer(read.failure)] * len(examples) if read.failure else read.answers


def run_graph(
    session: Session,
    graph: GraphFile,
    runtime: str,
    examples: Sequence[Mapping[str, Feed] | None],
    repeats: Repeats | None = None,
    carried: Mapping[str, int] | None = None,
    scratch: Path | None = None,
) -> Outcome[Runs]:
    """Each example's feeds must be in the order of the graph's inputs."""
    module, file = _module_for(session, graph, runtime), File(str(graph.path)) if scratch else graph.file
    running = call(workers.onnx.running.run, module, file, examples, repeats, carried or {})
    return session.job(runtime_role(session, runtime), running, scratch)


def run_on_own_state(
    session: Session,
    graph: GraphFile,
    runtime: str,
    places: Sequence[int | None] | None,
    plans: Sequence[Plan],
    scratch: Path,
    *,
    is_reference: bool = False,
) -> Outcome[Sequence[Trace]]:
    """The plans' frames must be in the order of the graph's inputs. `places` say which outputs are wanted.

    State that the graph casts to float16 is fed so rounded. A runtime may skip that cast, as ONNX Runtime does.
    """
    plans = [
        dataclasses.replace(plan, halved=[one.input for one in plan.carried if graph.facts.inputs[one.input].is_halved])
        for plan in plans
    ]
    module, names = _module_for(session, graph, runtime), [wanted.name for wanted in graph.facts.inputs]
    running = call(workers.feedback.graph.run, module, File(str(graph.path)), names, places, plans, is_reference)
    return session.job(runtime_role(session, runtime), running, scratch)


def runtime_role(session: Session, runtime: str) -> Role | BrokenEnvironmentError:
    environment = session.constant(matrix().runtime_named(runtime).environment)
    if not isinstance(environment, Environment):
        return environment
    library = _library(session, runtime)
    module = Path(matrix().runtime_named(runtime).module)
    file = library or (module if module.is_absolute() else None)
    salt = environment.occasion + (session.once(file, lambda: file_digest(file)) if file else "")
    return Role(environment, call(workers.onnx.running.warm, runtime_module(session, runtime)), salt)


def device_of(session: Session, runtime: str) -> str:
    """Name the adapter or the processor that runs this runtime's graphs, if that is what sets it apart."""

    def ask() -> str:
        asking = call(workers.onnx.running.device, runtime_module(session, runtime), File(""))
        return session.job(runtime_role(session, runtime), asking).value or ""

    return session.once(("device", runtime), ask) if matrix().runtime_named(runtime).names_device else ""


def _module_for(session: Session, graph: GraphFile, runtime: str) -> RuntimeModule:
    module = dataclasses.replace(runtime_module(session, runtime), device=device_of(session, runtime))
    if graph.disabled and module.name == "ort":
        return dataclasses.replace(module, options={**module.options, "disabled": graph.disabled})
    return module


def runtime_module(session: Session, runtime: str) -> RuntimeModule:
    entry, library = matrix().runtime_named(runtime), _library(session, runtime)
    options = {**entry.options, "library": str(library)} if library else entry.options
    if "provider" in options and session.settings.provider_options:
        given = dict(text.split("=", 1) for text in session.settings.provider_options)
        return RuntimeModule(entry.module, {**options, "provider_options": given}, entry.compiles)
    return RuntimeModule(entry.module, options, entry.compiles)


def _library(session: Session, runtime: str) -> Path | None:
    chosen = session.settings.ort_library
    return chosen.absolute() if chosen and "library" in matrix().runtime_named(runtime).options else None


def _read(
    session: Session, graph: GraphFile, runtime: str, ran: Outcome[Runs], examples: Sequence[object]
) -> GraphAnswers:
    """Give each example its outputs or its failure. One that does not fit the graph is its own finding."""
    if ran.value is None:
        died = replace(status.of_unfinished(ran, Stage.LOAD), example=int(ran.about or 0))
        return GraphAnswers(failure=died, cached=ran.cached)
    runs, answers = ran.value.runs, []
    failure_of = functools.cache(functools.partial(_failure, session, graph, runtime))
    for at, example in enumerate(examples):
        run = runs[min(at, len(runs) - 1)]  # they end with the one for which the graph did not load
        if isinstance(example, Finding):
            answers.append(GraphAnswer(replace(example, example=at)))
        elif run is None or run.failure:
            answers.append(GraphAnswer(replace(failure_of(run), example=at)))
        else:
            answers.append(GraphAnswer(PASS, arrays(run.outputs, ran.folder), run.repeated))
    return GraphAnswers(answers=answers, placement=ran.value.placement, folder=ran.folder, cached=ran.cached)


def _failure(session: Session, graph: GraphFile, runtime: str, run: Run) -> Finding:
    checked = check_graph(session, graph) if status.needs_checker(run) else None
    if checked and checked.value is None:
        return status.of_ours(checked, Stage.COMPARE)
    objection = checked.value.failure if checked and checked.value else None
    found = status.of_run_failure(matrix().runtime_named(runtime).title, run, graph.facts, objection)
    if found.kind is not Kind.LACKS_KERNEL or not found.operators:
        return found
    asking = call(workers.onnx.graphs.input_dtypes, graph.file, found.operators[0])
    dtypes = tuple(session.job(reader_role(session), asking).value or ())
    return replace(found, dtypes=tuple(dtype for dtype in dtypes if dtype != "float32") or dtypes)
