"""The rules against torch's own operators."""

import json
import os
import subprocess
from pathlib import Path

from harness.environments.build import ensure
from harness.environments.specs import newest_torch


def test_each_rule_gives_what_its_operator_gives(pytestconfig):
    torch = ensure(newest_torch())
    command = [torch.python, "-X", f"pycache_prefix={torch.bytecode}", Path(__file__).with_name("rule_calls.py")]
    found = json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(pytestconfig.rootpath)}))
    assert found
    assert {name: differences for name, differences in found.items() if differences} == {}
