"""Tiny models of transformers whose caches hold more than keys and values."""

import torch
import transformers

SIZES = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2}
ATTENTION = {**SIZES, "intermediate_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2}
IS_OLD = transformers.__version__.startswith("4.")


def _built(kind, **options):
    model = getattr(transformers, f"{kind}ForCausalLM")(getattr(transformers, f"{kind}Config")(**options)).eval()
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) * 0.2
    return model


def _decoding(model, name="past_key_values"):
    def example(batch, past):
        tokens = torch.randint(3, 50, (batch, past))
        with torch.no_grad():
            cache = model.generate(tokens, max_new_tokens=1, return_dict_in_generate=True).past_key_values
            cache = cache or model(tokens, use_cache=True)[name]
        step = {"input_ids": torch.randint(3, 50, (batch, 1)), name: cache, "use_cache": True}
        if name == "past_key_values":
            step["position_ids"] = torch.full((batch, 1), past)
        return {**step, "cache_position": torch.tensor([past])} if IS_OLD else step

    return model, example(2, 5), example(3, 7)


def mamba():
    model, *examples = _decoding(_built("Mamba", state_size=4, **SIZES), "cache_params")
    return (model, *examples)


def _lfm2():
    model, *examples = _decoding(_built("Lfm2", layer_types=["conv", "full_attention"], **ATTENTION))
    return (model, *examples)


def forgetful():
    """The export alone clears the state of the convolution."""
    model, *examples = _lfm2()

    def forget(_, arguments, keywords):
        cache = keywords["past_key_values"]
        if torch.onnx.is_in_onnx_export():
            (cache.conv_cache if IS_OLD else cache.layers[0].conv_states)[0].mul_(0)

    model.register_forward_pre_hook(forget, with_kwargs=True)
    return (model, *examples)


class _Counting(torch.nn.Module):
    def forward(self, x, cache):
        cache.calls += 1
        return x * cache.calls + cache.memory


def _own_cache(**attributes):
    cache = transformers.DynamicCache()
    vars(cache).update(calls=0, memory=torch.randn(3), **attributes)
    return cache


def counted_in_python():
    return _Counting(), (torch.randn(3), _own_cache())


def private_tensor():
    return _Counting(), (torch.randn(3), _own_cache(_packed=[torch.randn(3)]))


def unknown_container():
    return _Counting(), (torch.randn(3), _own_cache(history={torch.randn(3)}))
