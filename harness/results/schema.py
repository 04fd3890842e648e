"""The JSON Schema of results.json: python -m harness.results.schema > docs/results.schema.json"""

import json

import msgspec

from harness.results.records import SCHEMA, Results


def json_schema() -> str:
    schema = msgspec.json.schema(Results)
    results = schema["$defs"]["Results"]
    results["properties"]["schema"] = {"const": SCHEMA}
    results["required"] = ["schema", *results["required"]]
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"


if __name__ == "__main__":
    print(json_schema(), end="")
