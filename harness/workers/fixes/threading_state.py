"""The job that holds a model whose state has become inputs and outputs against the model that kept it."""

from __future__ import annotations

import itertools

from harness.facts import CaseFunction
from harness.workers.model import functions, pytree
from harness.workers.model.subject import Subject
from harness.workers.process import tensors

CALLS = 16


def agrees(unchanged: CaseFunction, threaded: CaseFunction, key: str) -> bool:
    """Call both again and again, the second on its own state under `key`, and say whether all bits agree."""
    subject = Subject(unchanged)
    model, examples = functions.build(threaded)
    state = examples[0][key]
    for at in itertools.islice(itertools.cycle(range(len(examples))), CALLS):
        right = subject.observed(subject.examples.values(at))
        result = model(**{**pytree.copied(examples[at]), key: state})
        state, outputs = result[key], pytree.output_leaves(result["output"])
        if right.failure or tuple(tensors.write_torch(leaf.value) for leaf in outputs) != tuple(right.outputs):
            return False
    return True
