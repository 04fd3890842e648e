from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
model = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
for sentence in ("The house is wonderful.", "I would like a cup of tea, please."):
    inputs = tokenizer("translate English to German: " + sentence, return_tensors="pt")
    tokens = model.generate(**inputs, max_new_tokens=20)
    print(tokenizer.decode(tokens[0], skip_special_tokens=True))
