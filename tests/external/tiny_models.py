"""Tiny models of each architecture that the native engine runs, as transformers makes and saves them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers


@dataclass
class Tiny:
    kind: str
    settings: dict[str, Any]
    dtype: str = "float32"
    saving: dict[str, Any] = field(default_factory=dict)
    # Options for llama.cpp's converter. None if a GGUF cannot say what the config does.
    gguf: dict[str, Any] | None = field(default_factory=dict)


def rope(kind: str, **settings: Any) -> dict[str, Any]:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 5000.0} | settings}


def yarn(**settings: Any) -> dict[str, Any]:
    return rope("yarn", **{"factor": 4.0, "original_max_position_embeddings": 64} | settings)


# No size is a multiple of a vector's width.
ODD: dict[str, Any] = {"vocab_size": 203, "hidden_size": 66, "intermediate_size": 107, "num_hidden_layers": 3}
ODD |= {"num_attention_heads": 3, "num_key_value_heads": 1}
HEADS = ODD | {"head_dim": 20, "num_attention_heads": 6, "num_key_value_heads": 2}
LLAMA3 = rope(
    "llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, original_max_position_embeddings=64
)
GPT2 = {"vocab_size": 203, "n_embd": 57, "n_layer": 3, "n_head": 3, "bos_token_id": 0, "eos_token_id": 0}
EXPERTS = {"num_experts": 11, "num_experts_per_tok": 3, "moe_intermediate_size": 29}
QWEN3_MOE = HEADS | EXPERTS | {"norm_topk_prob": True}
QWEN35 = HEADS | {"head_dim": 24, "layer_types": ["linear_attention", "full_attention", "linear_attention"]}
QWEN35 |= {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "linear_key_head_dim": 18}
# With the usual epsilon, a delta net's norm magnifies fp32's rounding up to 100 times in the first tokens.
QWEN35 |= {"linear_value_head_dim": 18, "rms_norm_eps": 1e-4}
QWEN35_MOE = QWEN35 | EXPERTS | {"shared_expert_intermediate_size": 37}
QWEN_VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 66}
VISION = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
GEMMA3 = HEADS | {"num_hidden_layers": 7, "sliding_window": 9, "query_pre_attn_scalar": 20}
SLIDING, FULL = "sliding_attention", "full_attention"
GEMMA4 = HEADS | {"num_hidden_layers": 4, "layer_types": [SLIDING, FULL] * 2, "sliding_window": 9}
GEMMA4 |= {"global_head_dim": 40, "hidden_size_per_layer_input": 0}
GEMMA4_SMALL = GEMMA4 | {"hidden_size_per_layer_input": 13, "vocab_size_per_layer_input": 203}
GEMMA4_SMALL |= {"num_kv_shared_layers": 2, "use_double_wide_mlp": True, "final_logit_softcapping": 3.0}
GEMMA4_MOE = GEMMA4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1, "enable_moe_block": True}
GEMMA4_MOE |= {"num_experts": 7, "top_k_experts": 3, "moe_intermediate_size": 29}
GPT_OSS = HEADS | {"sliding_window": 9, "num_local_experts": 7, "num_experts_per_tok": 3}
FUSED = {"save_original_format": False}

TINY = {
    "llama": Tiny("llama", ODD),
    "llama, tied, llama3 RoPE, bf16": Tiny("llama", ODD | {"tie_word_embeddings": True} | LLAMA3, "bfloat16"),
    "llama, biases, linear RoPE, f16, in parts": Tiny(
        "llama",
        ODD
        | {"attention_bias": True, "mlp_bias": True, "head_dim": 10, "num_key_value_heads": 3}
        | rope("linear", factor=3.0),
        "float16",
        {"max_shard_size": "60KB"},
        {"split_max_tensors": 11, "small_first_shard": True},
    ),
    "llama, YaRN, fused in a GGUF": Tiny("llama", HEADS | yarn(), gguf={"fuse_qkv": True}),
    "mistral, window": Tiny("mistral", ODD | {"sliding_window": 13}, gguf=None),
    "qwen2": Tiny("qwen2", ODD),
    "qwen2, YaRN with its own betas and gain": Tiny(
        "qwen2", ODD | yarn(beta_fast=4.0, beta_slow=0.5, attention_factor=1.3, truncate=False)
    ),
    "qwen2, window in late layers": Tiny(
        "qwen2", ODD | {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}, gguf=None
    ),
    "qwen3": Tiny("qwen3", ODD | {"head_dim": 14, "attention_bias": True}),
    "qwen3, YaRN with mscale": Tiny("qwen3", HEADS | yarn(mscale=2.0, mscale_all_dim=0.5), gguf=None),
    "gpt2": Tiny("gpt2", GPT2),
    "gpt2, untied": Tiny("gpt2", GPT2 | {"n_inner": 75, "tie_word_embeddings": False}, gguf=None),
    "mixtral": Tiny("mixtral", HEADS | {"num_local_experts": 5}),
    "mixtral, window, fused experts": Tiny(
        "mixtral", HEADS | {"sliding_window": 9, "num_experts_per_tok": 3}, saving=FUSED, gguf=None
    ),
    "qwen3_moe": Tiny("qwen3_moe", QWEN3_MOE),
    "qwen3_moe, fused experts": Tiny("qwen3_moe", QWEN3_MOE, saving=FUSED),
    "qwen3_moe, softmax over all, a dense layer, window, biases": Tiny(
        "qwen3_moe",
        HEADS
        | EXPERTS
        | {"mlp_only_layers": [1], "use_sliding_window": True, "sliding_window": 9, "attention_bias": True},
        gguf=None,
    ),
    "qwen3_moe, every second layer": Tiny("qwen3_moe", QWEN3_MOE | {"decoder_sparse_step": 2}, gguf=None),
    "qwen3_5_text": Tiny("qwen3_5_text", QWEN35),
    "qwen3_5_text, tied, biases, YaRN on half a head, other heads and kernel": Tiny(
        "qwen3_5_text",
        QWEN35
        | {"tie_word_embeddings": True, "attention_bias": True, "linear_conv_kernel_dim": 2}
        | {"linear_value_head_dim": 21, "linear_num_value_heads": 2}
        | yarn(partial_rotary_factor=0.5),
        gguf={"fuse_qkv": True},
    ),
    "qwen3_5, multimodal": Tiny("qwen3_5", {"text_config": QWEN35, "vision_config": QWEN_VISION}, "bfloat16"),
    "qwen3_5_moe_text": Tiny("qwen3_5_moe_text", QWEN35_MOE, gguf={"fuse_gate_up_exps": True}),
    "qwen3_5_moe, multimodal, fused experts": Tiny(
        "qwen3_5_moe", {"text_config": QWEN35_MOE, "vision_config": QWEN_VISION}, saving=FUSED
    ),
    "gemma3_text": Tiny("gemma3_text", GEMMA3),
    "gemma3_text, untied, biases, soft cap, own scale and layers": Tiny(
        "gemma3_text",
        GEMMA3
        | {"tie_word_embeddings": False, "attention_bias": True, "final_logit_softcapping": 3.0}
        | {"query_pre_attn_scalar": 31, "sliding_window_pattern": 2, "hidden_activation": "silu"},
        gguf=None,
    ),
    "gemma3, multimodal, linear RoPE": Tiny(
        "gemma3",
        {
            "text_config": GEMMA3 | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
            "vision_config": VISION | {"image_size": 32, "patch_size": 8},
            "mm_tokens_per_image": 4,
        },
    ),
    "gemma4_text": Tiny("gemma4_text", GEMMA4),
    "gemma4_text, inputs for each layer, shared caches, soft cap": Tiny("gemma4_text", GEMMA4_SMALL),
    "gemma4_text, untied, biases, shared caches with narrow MLPs": Tiny(
        "gemma4_text",
        GEMMA4 | {"num_kv_shared_layers": 1, "attention_bias": True, "tie_word_embeddings": False},
    ),
    "gemma4_text, experts, values from keys": Tiny("gemma4_text", GEMMA4_MOE),
    "gemma4, multimodal": Tiny(
        "gemma4",
        {"text_config": GEMMA4_SMALL, "vision_config": VISION | {"num_key_value_heads": 2, "head_dim": 16}},
    ),
    "gemma4_unified, multimodal, values from keys": Tiny(
        "gemma4_unified",
        {
            "text_config": {key: value for key, value in GEMMA4.items() if "per_layer" not in key}
            | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
        },
    ),
    "gpt_oss": Tiny("gpt_oss", GPT_OSS),
    "gpt_oss, own limit, slope and layers, no biases, plain RoPE": Tiny(
        "gpt_oss",
        GPT_OSS
        | {"swiglu_limit": 0.8, "swiglu_alpha": 1.2, "attention_bias": False}
        | {"layer_types": [FULL, SLIDING, SLIDING]}
        | rope("default"),
        gguf=None,
    ),
}


def save(tiny: Tiny, folder: Path) -> None:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(tiny.kind, **json.loads(json.dumps(tiny.settings)))
    model = auto_class(config).from_config(config)
    # transformers starts biases at 0, gains at 1 and attention nearly even, which would hide mistakes.
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            tensor.add_(torch.randn_like(tensor) * 0.15)
            if "gemma4" in tiny.kind and name.endswith("k_norm.weight"):
                tensor.mul_(0.25)  # its scores have no other scale
    model.to(getattr(torch, tiny.dtype)).save_pretrained(folder, **tiny.saving)


def save_with_mxfp4_experts(published: Path, plain: Path) -> None:
    """One gpt-oss twice: with random MXFP4 experts, and with those as transformers dequantizes them."""
    save(Tiny("gpt_oss", GPT_OSS | {"hidden_size": 64, "intermediate_size": 96}), plain)
    tensors = safetensors.torch.load_file(plain / "model.safetensors")
    packed = dict(tensors)
    for name in [name for name in tensors if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, columns, rows = packed.pop(name).shape
        codes = packed[f"{name}_blocks"] = torch.randint(
            256, (experts, rows, columns // 32, 16), dtype=torch.uint8
        )
        exponents = packed[f"{name}_scales"] = torch.randint(120, 123, codes.shape[:-1], dtype=torch.uint8)
        tensors[name] = transformers.integrations.mxfp4.convert_moe_packed_tensors(
            codes, exponents, dtype=torch.float32
        )
    safetensors.torch.save_file(tensors, plain / "model.safetensors", {"format": "pt"})
    published.mkdir()
    safetensors.torch.save_file(packed, published / "model.safetensors", {"format": "pt"})
    config = json.loads((plain / "config.json").read_text(encoding="utf-8"))
    config["quantization_config"] = {"quant_method": "mxfp4"}
    (published / "config.json").write_text(json.dumps(config), encoding="utf-8")


def auto_class(config: Any) -> Any:
    is_multimodal = config.get_text_config() is not config
    return transformers.AutoModelForImageTextToText if is_multimodal else transformers.AutoModelForCausalLM
