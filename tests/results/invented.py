"""Cells and results made up for tests."""

from harness.results.records import CaseRecord, Cell, EnvironmentRecord, Results
from harness.results.sample import SWEEP_FILE, Sample, SampleName
from harness.results.vocabulary import ExportType, Mode, Stage, Status

STAGES = {"mismatch": "compare", "export_error": "export", "harness_error": "environment"}


def cell(case="pool", torch="1.12.0", status="pass", *, export_type="ONNX", mode="usual", **fields):
    has_graph = status not in ("export_error", "harness_error", "not_applicable")
    if mode == "usual":
        mode = "honoured" if has_graph else None
    detail = fields.pop("detail", "" if status == "pass" else f"why it is {status}")
    usual = {
        "file": "cases/pooling.py",
        "variant": None,
        "exporter": "torchscript",
        "runtime": "ort",
        "opset_requested": None,
        "opset": (fields.get("opset_requested") or 13) if has_graph else None,
        "stage": None if status == "pass" else Stage(STAGES.get(status, "load")),
        "cause": detail,
        "aten_ops": (),
        "cached": False,
        "environments": (torch,),
    }
    return Cell(
        case=case,
        torch=torch,
        status=Status(status),
        export_type=ExportType(export_type),
        mode=mode and Mode(mode),
        detail=detail,
        **usual | fields,
    )


def history(case, statuses, **fields):
    """The cells of one case: `statuses` maps each torch release to its status."""
    return [cell(case, torch, status, **fields) for torch, status in statuses.items()]


def aten(case, torch, mode):
    """What ONNX_ATEN gives in ONNX Runtime: an honoured graph is refused, and an ignored one passes."""
    if mode == "ignored":
        return cell(case, torch, export_type="ONNX_ATEN", mode=mode)
    detail = "ATen is not a registered function/op"
    return cell(case, torch, "unsupported", export_type="ONNX_ATEN", aten_ops=(case,), detail=detail)


def swept(operator, number, digest, torch="2.16.0", **fields):
    name, sample = SampleName(operator, "float32", number), Sample(digest, f"{operator}({digest})")
    return cell(str(name), torch, file=SWEEP_FILE, sample=sample, **fields)


def environment(torch, **fields):
    usual = {"python": "3.10.13", "platform": "linux-x86_64", "packages": {"torch": torch}, "torch": torch}
    return EnvironmentRecord(**usual | fields)


def results(*cells, **fields):
    usual = {
        "environments": {each.torch: environment(each.torch) for each in cells},
        "cases": {each.case_key: CaseRecord(source="def f(): ...", line=1, catalogue="builtin") for each in cells},
    }
    return Results(cells=list(cells), **usual | fields)
