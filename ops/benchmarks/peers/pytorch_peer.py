"""A Llama in PyTorch with as little around its kernels as can be: joined projections and a static cache.

transformers' own model spends more time in Python. RoPE scaling is left out, since it changes no work.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.nn import functional

Linear = Callable[[Any, Any], Any]  # of the inputs, and the weights as they were packed
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def int8_weights(weight: Any) -> Any:
    scales = weight.abs().amax(1) / 127
    return (weight / scales[:, None]).round().to(torch.int8), scales.bfloat16()


def int4_weights(weight: Any) -> Any:
    groups = weight.view(len(weight), -1, 32)
    least = groups.amin(2, keepdim=True)
    scales = ((groups.amax(2, keepdim=True) - least) / 15).clamp(min=1e-8)
    codes = ((groups - least) / scales).round().to(torch.int32).view_as(weight)
    scales_and_zeros = torch.cat([scales, least + 8 * scales], 2).transpose(0, 1).contiguous().bfloat16()
    return torch._convert_weight_to_int4pack_for_cpu(codes, 1), scales_and_zeros


def kernels(precision: str, kind: str) -> tuple[Any, Callable[[Any], Any], Linear]:
    """The type of the activations, how a matrix is packed, and the product with it."""
    if precision == "int8":
        return torch.bfloat16, int8_weights, lambda x, w: torch._weight_int8pack_mm(x, *w)
    if precision == "int4":
        return torch.bfloat16, int4_weights, lambda x, w: torch._weight_int4pack_mm_for_cpu(x, w[0], 32, w[1])
    dtype = DTYPES[precision]
    if kind == "plain":
        return dtype, lambda w: w.to(dtype), functional.linear
    onednn = torch.ops.mkldnn
    return (
        dtype,
        lambda w: onednn._reorder_linear_weight(w.to(dtype)),
        lambda x, w: onednn._linear_pointwise(x, w, None, "none", [], ""),
    )


class Peer:
    def __init__(
        self, checkpoint: Path, _files: Path, threads: int, precision: str, kind: str, cache: str = ""
    ) -> None:
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        config = json.loads((checkpoint / "config.json").read_text())
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self.head_size, self.epsilon = config["hidden_size"] // self.heads, config["rms_norm_eps"]
        self.frequencies = config["rope_theta"] ** -(torch.arange(0, self.head_size, 2) / self.head_size)
        self.dtype, pack, self.linear = kernels(precision, kind)
        self.cache_dtype = DTYPES.get(cache, self.dtype)
        stored = load_file(checkpoint / "model.safetensors")

        def joined(layer: int, *names: str) -> Any:
            return torch.cat([stored[f"model.layers.{layer}.{name}.weight"] for name in names]).float()

        self.layers = [
            (
                joined(layer, "input_layernorm").to(self.dtype),
                pack(joined(layer, "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")),
                pack(joined(layer, "self_attn.o_proj")),
                joined(layer, "post_attention_layernorm").to(self.dtype),
                pack(joined(layer, "mlp.gate_proj", "mlp.up_proj")),
                pack(joined(layer, "mlp.down_proj")),
            )
            for layer in range(config["num_hidden_layers"])
        ]
        self.embeddings = stored["model.embed_tokens.weight"]
        self.head = pack(stored.get("lm_head.weight", self.embeddings).float())
        self.last_gains = stored["model.norm.weight"].to(self.dtype)

    def normalized(self, x: Any, gains: Any) -> Any:
        return functional.rms_norm(x, gains.shape, gains, self.epsilon)

    @staticmethod
    def rotated(x: Any, cosines: Any, sines: Any) -> Any:
        a, b = x.chunk(2, -1)
        return torch.cat([a * cosines - b * sines, b * cosines + a * sines], -1).to(x.dtype)

    def new_cache(self, batch: int, length: int) -> Any:
        shape = (2, batch, self.kv_heads, length, self.head_size)
        return [torch.zeros(shape, dtype=self.cache_dtype).unbind() for _ in self.layers]

    def attended(self, queries: Any, keys: Any, values: Any) -> Any:
        attend = functional.scaled_dot_product_attention
        queries = queries.to(self.cache_dtype)
        if queries.shape[2] > 1:
            return attend(queries, keys, values, is_causal=True, enable_gqa=True).to(self.dtype)
        # The heads of a group pass as positions of one head, so that their keys and values are read once.
        grouped = queries.reshape(len(queries), self.kv_heads, -1, self.head_size)
        return attend(grouped, keys, values).reshape(queries.shape).to(self.dtype)

    def step(self, tokens: Any, first: int, cache: Any) -> Any:
        batch, count = tokens.shape
        end = first + count
        angles = torch.arange(first, end)[:, None] * self.frequencies
        cosines, sines = angles.cos(), angles.sin()
        x = self.embeddings[tokens.flatten()].to(self.dtype)
        for (gains, qkv, out, mlp_gains, gate_up, down), (keys, values) in zip(
            self.layers, cache, strict=True
        ):
            heads = (
                self.linear(self.normalized(x, gains), qkv)
                .view(batch, count, -1, self.head_size)
                .transpose(1, 2)
            )
            turned = self.rotated(heads[:, : self.heads + self.kv_heads], cosines, sines)
            keys[:, :, first:end] = turned[:, self.heads :]
            values[:, :, first:end] = heads[:, self.heads + self.kv_heads :]
            mixed = self.attended(turned[:, : self.heads], keys[:, :, :end], values[:, :, :end])
            x += self.linear(mixed.transpose(1, 2).reshape(batch * count, -1), out)
            gate, up = self.linear(self.normalized(x, mlp_gains), gate_up).chunk(2, -1)
            x += self.linear(functional.silu(gate) * up, down)
        return self.linear(self.normalized(x[count - 1 :: count].contiguous(), self.last_gains), self.head)

    def decode(self, chosen: Any, first: int, cache: Any, steps: int) -> float:
        start = time.perf_counter()
        for position in range(first, first + steps):
            chosen = self.step(chosen, position, cache).argmax(-1, keepdim=True)
        return time.perf_counter() - start

    def seconds(self, prompts: Any, steps: int) -> float:
        batch, length = prompts.shape
        cache = self.new_cache(batch, length + steps)
        start = time.perf_counter()
        chosen = self.step(torch.from_numpy(prompts), 0, cache).argmax(-1, keepdim=True)
        return self.decode(chosen, length, cache, steps) if steps else time.perf_counter() - start

    def filled(self, prompts: Any, spare: int) -> Callable[[int], float]:
        """With copies of the first keys and values, since a step's work does not depend on them."""
        batch, length = prompts.shape
        cache, real = self.new_cache(batch, length + spare), 64
        chosen = self.step(torch.from_numpy(prompts[:, :real]), 0, cache).argmax(-1, keepdim=True)
        for layer in cache:
            for part in layer:
                part[:, :, :length] = part[:, :, torch.arange(length) % real]
        return partial(self.decode, chosen, length, cache)

    def logits(self, tokens: list[int], prompt: int) -> Any:
        cache, found = self.new_cache(1, len(tokens)), []
        for end in range(prompt, len(tokens) + 1):
            first = 0 if end == prompt else end - 1
            found.append(self.step(torch.tensor([tokens[first:end]]), first, cache)[0].float().numpy())
        return found
