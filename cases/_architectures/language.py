"""Tiny language and speech models of transformers, with random weights. Decoders take and return their caches."""

from __future__ import annotations

from typing import Any

import torch
import transformers

import harness

WORDS = 99
DECODER = {
    "vocab_size": WORDS,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
SIZES = ((2, 3, 5), (3, 2, 9))  # of each example: the batch, the new tokens, and those in the cache


def _built(kind: str, config: str, **options: Any) -> Any:
    """The default weights are so small that attention is nearly uniform, which would hide a wrong position or mask."""
    model = getattr(transformers, kind)(getattr(transformers, config)(**options)).eval()
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) * 0.2
    return model


def _tokens(batch: int, length: int) -> Any:
    return torch.randint(3, WORDS, (batch, length))


def _mask(batch: int, length: int) -> Any:
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[-1, -2:] = 0
    return mask


def _decoding(model: Any, new_cache: Any = lambda batch: None) -> tuple[Any, ...]:
    def example(batch: int, new: int, past: int) -> dict[str, Any]:
        with torch.no_grad():
            cache = model(_tokens(batch, past), past_key_values=new_cache(batch), use_cache=True).past_key_values
        return {
            "input_ids": _tokens(batch, new),
            "attention_mask": torch.ones(batch, past + new, dtype=torch.long),
            "position_ids": torch.arange(past, past + new).repeat(batch, 1),
            "past_key_values": cache,
        }

    return (model, *(example(*sizes) for sizes in SIZES))


@harness.case()
def llama() -> tuple[Any, ...]:
    return _decoding(_built("LlamaForCausalLM", "LlamaConfig", num_key_value_heads=2, **DECODER))


def llama_dynamic_rope() -> tuple[Any, ...]:
    """It computes its frequencies anew for a sequence that is longer than any before."""
    rope = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 10000.0}
    model = _built("LlamaForCausalLM", "LlamaConfig", max_position_embeddings=32, rope_parameters=rope, **DECODER)
    examples = [{"input_ids": _tokens(*shape), "attention_mask": _mask(*shape)} for shape in ((2, 6), (3, 9))]
    return (model, *examples)


def llama_static_cache() -> tuple[Any, ...]:
    model, *examples = _decoding(
        _built("LlamaForCausalLM", "LlamaConfig", **DECODER),
        lambda batch: transformers.StaticCache(transformers.LlamaConfig(**DECODER), max_cache_len=48),
    )
    return model, {name: value for name, value in examples[0].items() if name in ("input_ids", "past_key_values")}


@harness.case()
def gpt2() -> tuple[Any, ...]:
    return _decoding(_built("GPT2LMHeadModel", "GPT2Config", vocab_size=WORDS, n_embd=16, n_layer=2, n_head=4))


@harness.case()
def qwen3() -> tuple[Any, ...]:
    return _decoding(_built("Qwen3ForCausalLM", "Qwen3Config", num_key_value_heads=2, head_dim=4, **DECODER))


@harness.case({"experts": ["grouped_mm", "batched_mm"]})
def mixtral(experts: str) -> tuple[Any, ...]:
    sizes = {"num_key_value_heads": 2, "num_local_experts": 4, **DECODER}
    return _decoding(_built("MixtralForCausalLM", "MixtralConfig", experts_implementation=experts, **sizes))


def bert() -> tuple[Any, ...]:
    def example(batch: int, length: int) -> dict[str, Any]:
        kinds = (torch.arange(length) > 2).long().repeat(batch, 1)
        return {"input_ids": _tokens(batch, length), "token_type_ids": kinds, "attention_mask": _mask(batch, length)}

    return _built("BertModel", "BertConfig", **DECODER), example(2, 6), example(3, 9)


def _t5() -> Any:
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 24, "num_layers": 2, "num_heads": 4}
    return _built("T5ForConditionalGeneration", "T5Config", vocab_size=WORDS, **sizes)


def t5() -> tuple[Any, ...]:
    def example(batch: int, source: int, target: int) -> dict[str, Any]:
        encoded = {"input_ids": _tokens(batch, source), "attention_mask": _mask(batch, source)}
        return {**encoded, "decoder_input_ids": _tokens(batch, target)}

    return _t5(), example(2, 6, 4), example(3, 9, 5)


def t5_decoder() -> tuple[Any, ...]:
    """The second file of a deployed T5, which takes what the first step has cached of the encoder."""
    decoder = _t5().decoder

    def example(batch: int, new: int, past: int) -> dict[str, Any]:
        source = past + 2 * new + 1
        encoded = {
            "encoder_hidden_states": torch.randn(batch, source, 16),
            "encoder_attention_mask": _mask(batch, source),
        }
        with torch.no_grad():
            cache = decoder(_tokens(batch, past), **encoded, use_cache=True).past_key_values
        return {"input_ids": _tokens(batch, new), **encoded, "past_key_values": cache}

    return decoder, example(*SIZES[0]), example(*SIZES[1])


def whisper() -> tuple[Any, ...]:
    sides = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 24))
    }
    tokens = {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")}
    model = _built(
        "WhisperForConditionalGeneration",
        "WhisperConfig",
        vocab_size=WORDS,
        d_model=16,
        num_mel_bins=8,
        max_source_positions=10,
        **sides,
        **tokens,
    )

    def example(batch: int, length: int) -> dict[str, Any]:
        return {"input_features": torch.randn(batch, 8, 20), "decoder_input_ids": _tokens(batch, length)}

    return model, example(2, 4), example(3, 7)


def clip() -> tuple[Any, ...]:
    text = {**DECODER, "bos_token_id": 0, "eos_token_id": 2}
    model = _built(
        "CLIPModel",
        "CLIPConfig",
        text_config=text,
        vision_config={**DECODER, "image_size": 16, "patch_size": 8},
        projection_dim=8,
    )

    def example(texts: int, length: int, images: int) -> dict[str, Any]:
        pixels = torch.randn(images, 3, 16, 16)
        return {"input_ids": _tokens(texts, length), "attention_mask": _mask(texts, length), "pixel_values": pixels}

    return model, example(2, 6, 3), example(3, 9, 2)
