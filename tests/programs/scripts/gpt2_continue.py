from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2", padding_side="left")
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
inputs = tokenizer(
    ["Hello, my name is", "The best thing about a long winter evening is"], padding=True, return_tensors="pt"
)
tokens = model.generate(**inputs, max_new_tokens=12, do_sample=False)
for text in tokenizer.batch_decode(tokens, skip_special_tokens=True):
    print(text)
