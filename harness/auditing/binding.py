"""What a script's export call says about its graph: which input is which, and what the graph must take."""

from msgspec.structs import replace

from harness.engine.calls import call, workers
from harness.engine.catalogue import Case
from harness.engine.graph import GraphFile
from harness.engine.session import Session
from harness.facts.script_exports import ScriptExport
from harness.judge.finding import Finding, Kind
from harness.results.vocabulary import Stage


def as_called(session: Session, case: Case, export: ScriptExport, graph: GraphFile) -> Case:
    """The script's own arguments say which input is which, whatever the inputs are called."""
    assert case.role is not None
    assert case.given is not None
    arguments = session.job(case.role, call(workers.auditing.captured.arguments, case.for_worker)).value
    if arguments is None:  # eager will meet the same obstacle, and name it
        return case
    names = [wanted.name for wanted in graph.facts.inputs]
    # TorchScript drops the inputs that are not used, after it has named them.
    pairs = list(
        zip(names if len(names) == len(arguments.in_order) else export.input_names, arguments.in_order, strict=False)
    )
    misnamed = [
        Finding(Kind.MISNAMED_INPUT, Stage.COMPARE, got=name, wanted=argument.parameter)
        for name, argument in pairs
        if name in names
        and name in export.input_names
        and name in arguments.parameters
        and argument.parameter not in ("", name)
    ]
    declared = {name: argument.name for name, argument in pairs if argument.name}
    given = replace(case.given, declared=declared, finding=next(iter(misnamed), None))
    return replace(case, source=replace(case.source, given=given))
