"""harness export examples/t5.py --out t5.onnx --precision float16 --with transformers"""

from transformers import AutoTokenizer, T5EncoderModel

NAME = "google-t5/t5-small"


def t5_encoder():
    tokenizer = AutoTokenizer.from_pretrained(NAME)

    def batch(*texts):
        return tokenizer(list(texts), padding=True, return_tensors="pt")

    first = batch("A short one.", "This sentence is long enough to have the other one padded.")
    second = batch("Three now.", "The batch and the length both differ, so both are dynamic axes of the file.", "Yes.")
    return T5EncoderModel.from_pretrained(NAME), first, second
