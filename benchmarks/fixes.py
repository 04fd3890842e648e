"""The share of failing cells that get a fix which keeps the exporter and the runtime.

python benchmarks/fixes.py reports/published/torch216

The folder is that of a run with --workarounds. Only export type ONNX counts.
Cases with a frozen size or branch are left out. Those have a suggestion, or are of cases/control_flow.py.
"""

import sys
from pathlib import Path

from harness.results.folders import load_folders
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Status
from harness.results.workaround import Remedy


def keeps_its_exporter(cell: Cell) -> bool:
    switch = f"dynamo={cell.exporter == 'dynamo'}"
    return any(fix.kind is not Remedy.RELEASE and switch in fix.call for fix in cell.workarounds)


def main(folder: str) -> None:
    plain = [cell for cell in load_folders([Path(folder)]).cells if cell.export_type is ExportType.ONNX]
    failing = [cell for cell in plain if cell.status.failed]
    frozen = {cell.case for cell in failing if cell.suggestion or cell.file.endswith("control_flow.py")}
    failing = [cell for cell in failing if cell.case not in frozen]
    print("| failure | cells | mended | not mended |\n|---|---|---|---|")
    for name, is_wrong in (("a wrong answer", True), ("an error or a crash", False)):
        cells = [cell for cell in failing if (cell.status is Status.MISMATCH) == is_wrong]
        left = [cell for cell in cells if not keeps_its_exporter(cell)]
        names = ", ".join(f"`{function}`" for function in sorted({cell.function for cell in left}))
        print(f"| {name} | {len(cells)} | {1 - len(left) / len(cells):.0%} | {names} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
