"""Three pretrained models, as a user would write them down for `harness export`."""

import torch
from transformers import AutoModel, AutoModelForImageClassification, AutoModelForSequenceClassification, AutoTokenizer

FIRST = ["A short one.", "This sentence is long enough to have the other one padded."]
SECOND = ["Three now.", "Both the batch and the length differ from the first example, so both are dynamic.", "Yes."]


def _with_sentences(loader, name):
    tokenizer = AutoTokenizer.from_pretrained(name)
    examples = [dict(tokenizer(texts, padding=True, return_tensors="pt")) for texts in (FIRST, SECOND)]
    return loader.from_pretrained(name), *examples


def minilm():
    return _with_sentences(AutoModel, "sentence-transformers/all-MiniLM-L6-v2")


def distilbert():
    return _with_sentences(
        AutoModelForSequenceClassification, "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    )


def resnet50():
    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, *({"pixel_values": torch.randn(batch, 3, 224, 224)} for batch in (2, 3))
