"""harness check examples/distilgpt2.py --runtime ort --with transformers"""

import torch
from transformers import AutoModelForCausalLM


def distilgpt2():
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()

    def step(batch, past, new):
        tokens = torch.randint(model.config.vocab_size, (batch, past + new))
        with torch.no_grad():
            cache = model(tokens[:, :past]).past_key_values
        return {"input_ids": tokens[:, past:], "past_key_values": cache, "attention_mask": torch.ones_like(tokens)}

    # The batch, the cache and the new tokens all differ between the two, so all three are dynamic.
    return model, step(2, 5, 3), step(3, 7, 2)
