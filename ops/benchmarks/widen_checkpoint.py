"""Pads a Llama checkpoint with zeros until its widths are multiples of 256. It computes the same logits.

llama-quantize then gives real weights K-quants, where it would fall back to other types.

    widen_checkpoint.py FOLDER NEW_FOLDER
"""

import json
import math
import sys
from pathlib import Path

import safetensors.torch
import torch


def main(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    hidden, heads, kv_heads = (
        config[key] for key in ("hidden_size", "num_attention_heads", "num_key_value_heads")
    )
    head_size, group = hidden // heads, heads // kv_heads
    step = math.lcm(256, head_size * group)
    wide = math.ceil(hidden / step) * step
    sizes = {hidden: wide, kv_heads * head_size: wide // group}
    tensors = {}
    for name, tensor in safetensors.torch.load_file(source / "model.safetensors").items():
        padding = [side for size in reversed(tensor.shape) for side in (0, sizes.get(size, size) - size)]
        # The zeros lower the mean square that a norm divides by.
        gain = math.sqrt(hidden / wide) if "norm" in name else 1
        tensors[name] = torch.nn.functional.pad(tensor.float() * gain, padding)
    config |= {
        "hidden_size": wide,
        "head_dim": head_size,
        "rms_norm_eps": config["rms_norm_eps"] * hidden / wide,
    }
    config |= {"num_attention_heads": wide // head_size, "num_key_value_heads": wide // head_size // group}
    safetensors.torch.save_file(tensors, target / "model.safetensors", {"format": "pt"})
    (target / "config.json").write_text(json.dumps(config), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
