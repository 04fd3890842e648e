"""The proof that workers/exporters/shortcut.py changes no export, and the limits of where it is used."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from harness.engine import plan
from harness.engine.run import select_cases
from harness.engine.trial import Trial
from harness.environments.build import ensure
from harness.environments.matrix import matrix
from harness.environments.specs import torch_spec
from harness.judge import wording
from harness.models.catalogue import Selection, catalogue_sources
from harness.results.vocabulary import ExportType
from harness.runner.releases import open_release, release_in
from harness.runner.session import Session
from harness.settings import Settings, bulk_defaults, check_defaults, read_settings

ADDRESS = re.compile(r"0x[0-9a-f]+|(?<=:)\d{9,}")  # of an object, which differs in any two processes
MARKED = [entry.version for entry in matrix().torch.values() if entry.shortcut]


def exports(session, release, case):
    trial, found = Trial(session, release, case), {}
    for setting in plan.export_settings(session.settings, release, case):
        done = trial.exported(setting)
        error = done.finding and (done.finding.status, ADDRESS.sub("", wording.detail(done.finding)))
        warnings = [ADDRESS.sub("", str(each)) for each in done.warnings]
        found[case.name, setting.opset] = (done.graph and done.graph.identity, error, warnings)
    trial.close()
    return found


@pytest.mark.parametrize(
    ("version", "tags"),
    [
        pytest.param(MARKED[-1], ("quick",), marks=pytest.mark.slow),
        *(pytest.param(each, (), marks=pytest.mark.history) for each in MARKED),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value) or "all",
)
def test_graphs_errors_and_warnings_are_those_of_an_untouched_process(project, version, tags):
    settings, problems = Settings(exporters=("dynamo",), export_types=(ExportType.ONNX,), bulk=True), []
    with project.entered(), Session(settings) as session, ThreadPoolExecutor(settings.jobs) as threads:
        fast = open_release(session, version)
        cases = select_cases(session, fast, Selection(catalogue_sources(), tags=tags), problems)
        untouched, shortened = (
            {key: each for found in threads.map(exports, *zip(*work, strict=True)) for key, each in found.items()}
            for work in (
                [(session, release, case) for case in cases] for release in (replace(fast, shortcut=False), fast)
            )
        )
    assert fast.shortcut
    assert not problems
    assert any(graph for graph, _, _ in untouched.values())
    assert any(error and error[0].failed for _, error, _ in untouched.values())
    assert {key: (each, shortened[key]) for key, each in untouched.items() if each != shortened[key]} == {}


@pytest.mark.parametrize(
    ("defaults", "flags", "changed", "expected"),
    [
        (bulk_defaults, {}, {}, True),
        (bulk_defaults, {"pristine": True}, {}, False),
        (check_defaults, {"pristine": False}, {}, False),
        (bulk_defaults, {}, {"onnxscript": "0.0.1"}, False),
    ],
)
def test_only_bulk_commands_take_it_and_only_with_the_proven_packages(project, defaults, flags, changed, expected):
    built = ensure(torch_spec(MARKED[-1]))
    environment = replace(built, inventory=replace(built.inventory, packages=built.inventory.packages | changed))
    with project.entered(), Session(read_settings(flags, defaults())) as session:
        assert release_in(session, MARKED[-1], environment).takes_shortcut("dynamo") is expected


def test_cells_record_it_and_a_cases_own_translation_is_not_missed(project):
    project.write(
        "own.py",
        """
        import torch
        from onnxscript import opset18
        from onnxscript.function_libs.torch_lib.registration import torch_op

        @torch_op("aten::hypot", trace_only=True)
        def hypot(x, y):
            return opset18.Sqrt(opset18.Add(opset18.Mul(x, x), opset18.Mul(y, y)))

        class Length(torch.nn.Module):
            def forward(self, x, y):
                return torch.hypot(x, y)

        def length():
            return Length(), (torch.randn(3), torch.randn(3))
        """,
    )
    flags = ("--torch", MARKED[-1], "--export-type", "ONNX", "--runtime", "ort", "-j", "1")
    done = project.harness("run", "--cases", "own.py", *flags)
    assert (done.cell(exporter="dynamo")["status"], done.cell(exporter="dynamo")["shortcut"]) == ("pass", True)
    assert "shortcut" not in done.cell(exporter="torchscript")


@pytest.mark.parametrize("when", ["True", "torch.onnx.is_in_onnx_export()"], ids=["always", "while it is traced"])
@pytest.mark.slow
def test_a_cases_own_kernel_is_not_missed(project, when):
    """The kernels that the shortcut prepares hold torch's own rule, which this case has replaced."""
    project.write(
        "own.py",
        f"""
        import torch

        kernels, keys = torch.ops.aten.arctan.default.py_kernels, torch._C.DispatchKey

        def rule(x):
            stale = kernels.get(keys.CPU, rule) is not rule
            return torch.atan(x) + float(stale)

        def register():
            if {when}:
                kernels[keys.CompositeImplicitAutograd] = rule

        register()

        class Angle(torch.nn.Module):
            def forward(self, x):
                register()
                return torch.arctan(x)

        def angle():
            return Angle(), torch.randn(3)
        """,
    )
    flags = ("--cases", "own.py", "--torch", MARKED[-1], "--exporter", "dynamo", "--export-type", "ONNX")
    cell = project.harness("run", *flags, "--runtime", "ort").cell()
    assert (cell["status"], cell["shortcut"]) == ("pass", True)


@pytest.mark.parametrize(("pristine", "exports"), [(False, 1), (True, 4)])
def test_export_types_share_dynamos_work_unless_pristine(project, pristine, exports):
    """Each export stamps its graph with the time, so graphs are equal only if the work was shared."""
    project.write(
        "stamped.py",
        """
        import time
        import torch

        def stamped():
            return Stamped(), torch.randn(3)

        class Stamped(torch.nn.Module):
            def forward(self, x):
                return x + (time.time() % 100 if torch.compiler.is_exporting() else 0)
        """,
    )
    flags = ("--torch", MARKED[-1], "--exporter", "dynamo", "--runtime", "ort", *(["--pristine"] if pristine else []))
    cells = project.harness("run", "--cases", "stamped.py", *flags).cells()
    assert len({cell["call"] for cell in cells}) == len(ExportType)
    assert len({cell["difference"]["actual"] for cell in cells}) == exports


def test_a_torch_that_hands_on_the_export_type_shares_nothing(project):
    project.write(
        "reads.py",
        """
        import torch

        def export(model, args, *arguments, operator_export_type=None, **keywords):
            if str(operator_export_type).endswith("ATEN"):
                keywords["opset_version"] = 19
            return original(model, args, *arguments, **keywords)

        original, torch.onnx.export = torch.onnx.export, export

        def relu():
            return torch.nn.ReLU(), torch.randn(3)
        """,
    )
    flags = ("--torch", MARKED[-1], "--exporter", "dynamo", "--runtime", "ort", "--export-type", "ONNX,ONNX_ATEN")
    done = project.harness("run", "--cases", "reads.py", *flags)
    assert done.cell(export_type="ONNX_ATEN")["opset"] == 19 != done.cell(export_type="ONNX")["opset"]
