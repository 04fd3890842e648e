"""harness check examples/minilm.py --torch 1.13,latest --runtime ort --with transformers"""

from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def minilm():
    tokenizer = AutoTokenizer.from_pretrained(NAME)

    def batch(*texts):
        # A tokenizer's result is a dict of keyword arguments, which are bound by name.
        return tokenizer(list(texts), padding=True, return_tensors="pt")

    first = batch("A short one.", "This sentence is long enough to have the other one padded.")
    second = batch(
        "Three now.", "Both the batch and the length differ from the first example, so both are dynamic.", "Yes."
    )
    return AutoModel.from_pretrained(NAME), first, second
