"""This script starts a worker.

It loads this package alone from its folder. Putting that folder's parent on sys.path would also
expose the controller's own packages, which were built for another Python.
"""

import importlib.util
import os
import sys


def main() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    # Python 3.7 cannot keep bytecode apart from the environment, which may be the user's.
    sys.dont_write_bytecode |= getattr(sys, "pycache_prefix", None) is None
    package = os.path.dirname(os.path.dirname(here))
    spec = importlib.util.spec_from_file_location("harness", os.path.join(package, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules["harness"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["harness"])
    importlib.import_module("harness.workers.process.server").main(sys.argv[1:])


if __name__ == "__main__":
    main()
