import json
import lzma
from pathlib import Path

import jsonschema
import pytest

from harness.results.records import Blame, Known, Shard
from harness.results.schema import json_schema
from harness.results.storage import COMPACT, save
from harness.results.vocabulary import Party
from tests.results.invented import cell, results

ROOT = Path(__file__).parents[2]
PUBLISHED = (ROOT / "docs" / "results.schema.json").read_text()
VALIDATOR = jsonschema.Draft202012Validator(json.loads(PUBLISHED))


def test_the_published_schema_is_current():
    assert json_schema() == PUBLISHED, "run: python -m harness.results.schema > docs/results.schema.json"
    VALIDATOR.check_schema(VALIDATOR.schema)


@pytest.fixture
def written(tmp_path):
    explained = cell("b", status="mismatch", known=Known("why"), blame=Blame(Party.RUNTIME, "Pad", None))
    return json.loads(save(results(cell(), explained, shards=(Shard("abc", 1, 2),)), tmp_path).read_text())


def test_what_is_saved_validates(written):
    VALIDATOR.validate(written)


@pytest.mark.parametrize(
    "damage",
    [
        lambda document: document.pop("schema"),
        lambda document: document.update(schema=2),
        lambda document: document["cells"][0].pop("mode"),
        lambda document: document["cells"][0].update(status="fine"),
    ],
)
def test_what_is_damaged_does_not(written, damage):
    damage(written)
    assert not VALIDATOR.is_valid(written)


@pytest.mark.slow
def test_the_largest_published_results_validate():
    files = sorted((ROOT / "reports" / "published").rglob(COMPACT), key=lambda file: file.stat().st_size)
    if not files:
        pytest.skip("this checkout has no reports/published")
    VALIDATOR.validate(json.loads(lzma.decompress(files[-1].read_bytes())))
