"""What all repro scripts share: how they run a graph, how they compare, and what must come of them."""

import math
import string
import textwrap

from msgspec import Struct

from harness.environments.matrix import matrix
from harness.errors import HarnessError
from harness.judge.closeness import relative_tolerance
from harness.judge.finding import Finding
from harness.judge.tolerance import UserTolerance
from harness.results.records import Difference

# The functions of a script, in one of which it fails.
EXPORT, RUN, COMPARE = "export_model", "run_graph", "compare"

_COMPARE = """\
def compare(expected, actual):
    assert len(actual) == len(expected), f"{{len(actual)}} outputs, not {{len(expected)}}"
    for right, found in zip(expected, actual):
        assert found.shape == right.shape, f"shape {{found.shape}}, not {{right.shape}}"
        assert found.dtype == right.dtype, f"dtype {{found.dtype}}, not {{right.dtype}}"
        if right.dtype.kind in "biu":
            np.testing.assert_array_equal(found, right)
        else:
{close}
"""
_BY_SIZE = """\
            sizes = np.abs(right[np.isfinite(right) & (right != 0)])
            typical = float(np.median(sizes)) if sizes.size else 0.0
            np.testing.assert_allclose(found, right, rtol={rtol:g}, atol={atol})"""
MAIN = """\
if __name__ == "__main__":
    start = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            reproduce()
        finally:
            os.chdir(start)
    print("The bug is gone.")
"""


class Script(Struct, frozen=True, kw_only=True):
    """A script without its requirements, which come from the environment that it is tried in."""

    body: str
    finding: Finding  # how it must fail
    exporter: str | None  # None if it needs no torch
    runtime: str | None  # None if it runs no graph
    expected: str  # in words


def runner(runtime: str) -> str:
    described = matrix().runtime_named(runtime)
    if not described.script:
        raise HarnessError(f"no script is offered: none can be written for {described.title}")
    lines = string.Template(described.script).substitute(described.script_values)
    return f"def {RUN}(feeds):\n{textwrap.indent(lines, '    ')}"


def comparison(dtypes: list[str], given: UserTolerance, difference: Difference | None = None) -> str:
    if given:
        close = (
            f"            np.testing.assert_allclose(found, right, rtol={given.rtol or 0!r}, atol={given.atol or 0!r})"
        )
        return _COMPARE.format(close=close)
    rtol = max(map(relative_tolerance, dtypes), default=0) or relative_tolerance("float32")
    atol = f"{rtol:g} * typical"
    if difference:
        atol += f" + {difference.tolerance}"  # which eager's own rounding was found to explain
        error = abs(float(difference.actual) - float(difference.expected)) if "float" in difference.dtype else math.inf
        # The typical value may be a mask's, which would excuse any error.
        atol = f"min({atol}, {error / 2:.2g})" if math.isfinite(error) else atol
    return _COMPARE.format(close=_BY_SIZE.format(rtol=rtol, atol=atol))
