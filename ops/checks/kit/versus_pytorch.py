"""The engine against eager PyTorch, in turns, on a Llama of the same shape at batch 1.

    versus_pytorch.py BACKEND PRECISION ROUNDS ROOFLINE_COMMAND...

PyTorch gets what the engine has: a preallocated cache, one product for q, k and v, logits for the last
position only, and tokens that stay on the device. Against a quantized engine it runs in fp16.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any

import torch
from torch.nn import functional

# As in ops/benchmarks/roofline.cpp.
PREFILL_TOKENS = 256
DECODE_PROMPT = 16
DECODE_STEPS = 64


class Llama:
    def __init__(self, config: dict[str, Any], device: str, dtype: torch.dtype) -> None:
        def seeded(*shape: int) -> torch.Tensor:
            return torch.randn(shape, device=device, dtype=dtype) / shape[-1] ** 0.5

        self.device = device
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        hidden, inner = config["hidden_size"], config["intermediate_size"]
        size = hidden // self.heads
        self.table = seeded(config["vocab_size"], hidden)
        self.head = self.table if config["tie_word_embeddings"] else seeded(*self.table.shape)
        self.gain = torch.ones(hidden, device=device, dtype=dtype)
        self.layers = [
            (
                seeded((self.heads + 2 * self.kv_heads) * size, hidden),
                seeded(hidden, hidden),
                seeded(2 * inner, hidden),
                seeded(hidden, inner),
                seeded(2, 1, self.kv_heads, PREFILL_TOKENS, size),
            )
            for _ in range(config["num_hidden_layers"])
        ]
        angles = torch.outer(torch.arange(PREFILL_TOKENS), 1e4 ** -(torch.arange(0, size, 2) / size))
        self.cosines = angles.cos().repeat(1, 2).to(device, dtype)
        self.sines = torch.cat([-angles.sin(), angles.sin()], 1).to(device, dtype)

    def norm(self, x: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x, self.gain.shape, self.gain, 1e-5)

    def step(self, tokens: torch.Tensor, filled: int) -> torch.Tensor:
        count = tokens.shape[1]
        end = filled + count
        cosines, sines = self.cosines[filled:end], self.sines[filled:end]
        x = functional.embedding(tokens, self.table)
        for qkv, output, gate_and_up, down, cache in self.layers:
            heads = functional.linear(self.norm(x), qkv).view(1, count, -1, cache.shape[-1]).transpose(1, 2)
            turned = heads[:, : -self.kv_heads]
            turned = turned * cosines + turned.roll(cache.shape[-1] // 2, -1) * sines
            cache[0, :, :, filled:end] = turned[:, self.heads :]
            cache[1, :, :, filled:end] = heads[:, -self.kv_heads :]
            keys, values = cache[:, :, :, :end]
            attended = functional.scaled_dot_product_attention(
                turned[:, : self.heads], keys, values, is_causal=count > 1, enable_gqa=True
            )
            x = x + functional.linear(attended.transpose(1, 2).flatten(2), output)
            gate, up = functional.linear(self.norm(x), gate_and_up).chunk(2, -1)
            x = x + functional.linear(functional.silu(gate) * up, down)
        return functional.linear(self.norm(x[:, -1:]), self.head).argmax(-1)

    def now(self) -> float:
        getattr(torch, self.device).synchronize()
        return time.perf_counter()

    def speeds(self) -> tuple[float, float]:
        prompt = torch.randint(len(self.table), (1, PREFILL_TOKENS), device=self.device)
        start = self.now()
        self.step(prompt, 0)
        prefill = PREFILL_TOKENS / (self.now() - start)
        token = self.step(prompt[:, :DECODE_PROMPT], 0)
        start = self.now()
        for index in range(DECODE_STEPS):
            token = self.step(token, DECODE_PROMPT + index)
        return prefill, DECODE_STEPS / (self.now() - start)


def engine_speeds(requests: IO[str], answers: IO[str]) -> list[float]:
    speeds = []
    for phase, prompt, steps in ("prefill", PREFILL_TOKENS, 0), ("decode", DECODE_PROMPT, DECODE_STEPS):
        params = {"prompt_len": prompt, "new_tokens": steps + 1}
        print(json.dumps({"params": params}), file=requests, flush=True)
        speeds.append(json.loads(answers.readline())[f"{phase}_tokens"])
    return speeds


def main(backend: str, precision: str, rounds: int, command: list[str]) -> int:
    device = {"apple": "mps"}.get(backend, backend)
    release = tuple(int(part) for part in torch.__version__.split(".")[:2])
    if release < (2, 5) or not getattr(torch, device).is_available():
        print(f"SKIPPED: the ratio to PyTorch, which needs release 2.5 or later with {device}")
        return 0
    torch.set_float32_matmul_precision("highest")
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}.get(precision, torch.float16)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as engine:
        assert engine.stdin and engine.stdout
        line = engine.stdout.readline()
        if not line:
            return 1  # it has said why
        config = json.loads(Path(json.loads(line)["folder"], "config.json").read_text())
        if config["model_type"] != "llama":
            print("SKIPPED: the ratio to PyTorch, which is taken only for Llama's shape")
            return 0
        try:
            peer = Llama(config, device, dtype)
            peer.speeds()
        except RuntimeError as error:
            print(f"SKIPPED: the ratio to PyTorch, which cannot run beside the engine: {error}")
            return 0
        turns = [(engine_speeds(engine.stdin, engine.stdout), peer.speeds()) for _ in range(rounds)]
    for index, phase in enumerate(["prefill", "decode"]):
        ratios = [ours[index] / theirs[index] for ours, theirs in turns]
        speed = statistics.median(theirs[index] for _, theirs in turns)
        print(
            f"{phase}: {statistics.median(ratios):.2f}x (rounds: {min(ratios):.2f} to {max(ratios):.2f})"
            f" eager PyTorch {torch.__version__} in {dtype}, at {speed:.1f} tokens/s"
        )
    return engine.returncode


if __name__ == "__main__":
    with torch.inference_mode():
        sys.exit(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:]))
