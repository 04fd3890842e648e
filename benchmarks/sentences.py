"""MiniLM and sentences for it: the model, the inputs, and with `python sentences.py FILE` the plain loop."""

import itertools
import os
import random
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import torch
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
WHO = ("The pilot", "My neighbour", "A tired nurse", "The committee", "Our youngest customer", "An old fisherman")
WHAT = (
    "repaired the bridge",
    "sold three paintings",
    "missed the last train",
    "wrote a long complaint",
    "planted trees",
)
WHEN = (
    "on Monday",
    "before the storm",
    "after years of delay",
    "without telling anyone",
    "while the town slept",
    "again",
)


def tokenized():
    tokenizer, chooser = AutoTokenizer.from_pretrained(NAME), random.Random(0)
    while True:
        clauses = [" ".join(map(chooser.choice, (WHO, WHAT, WHEN))) for _ in range(chooser.randint(1, 3))]
        yield tokenizer(", and ".join(clauses) + ".", return_tensors="pt")


def sentences():
    return itertools.islice(tokenized(), int(os.environ["SENTENCES"]))


def minilm():
    return AutoModel.from_pretrained(NAME), next(tokenized())


def minilm_of_any_length():
    return AutoModel.from_pretrained(NAME), *itertools.islice(tokenized(), 2)


if __name__ == "__main__":
    import onnxruntime

    model, session, passed = minilm()[0].eval(), onnxruntime.InferenceSession(sys.argv[1]), 0
    for example in sentences():
        with torch.no_grad():
            expected = model(**example)
        (actual,) = session.run(None, {name: value.numpy() for name, value in example.items()})
        cosines = torch.cosine_similarity(expected.last_hidden_state, torch.from_numpy(actual), -1)
        passed += bool(cosines.min() >= 0.5)
    print(passed)
