"""What is known of a torch release before it has described itself."""

import pytest

from harness.environments.matrix import matrix
from harness.runner.releases import foreseen_roles, open_release
from harness.runner.session import Session
from harness.settings import bulk_defaults, check_defaults, read_settings

NEWEST = matrix().versions[-1]


@pytest.mark.parametrize(
    ("version", "defaults", "flags", "exporters"),
    [
        (NEWEST, bulk_defaults, {}, ["dynamo"]),
        (NEWEST, bulk_defaults, {"pristine": True}, ["dynamo"]),
        (NEWEST, check_defaults, {}, ["dynamo"]),
        (NEWEST, check_defaults, {"exporter": ("torchscript",)}, []),
        ("1.12.0", check_defaults, {}, []),
    ],
)
def test_the_workers_that_warm_up_first_are_ones_that_the_jobs_ask_for(project, version, defaults, flags, exporters):
    with project.entered(), Session(read_settings(flags, defaults())) as session:
        release = open_release(session, version)
        assert foreseen_roles(session.settings, release.environment) == [release.role(each) for each in exporters]
