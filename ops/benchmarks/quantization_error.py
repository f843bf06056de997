"""The error of int8 and int4 against that of llama.cpp's Q8_0 and Q4_0, on a real checkpoint.

    quantization_error.py NIGHTBENCH

The contexts are text that the fp32 model samples itself. Each engine's logits after them are held against
its own in fp32, by the Kullback-Leibler divergence of the next token. The two fp32 logits are also held
against each other, which shows that the peer computes the same model.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import llama_cpp_peer
import numpy as np

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXTS = 48
LENGTH = 32


def engine_logits(program: str, model: str, precision: str, tokens: list[int]) -> Any:
    command = [program, "engine", "logits", "--model", model, "--tokens", ",".join(map(str, tokens))]
    command += ["--set", "device=cpu", "--set", f"precision={precision}"]
    return np.array(json.loads(subprocess.check_output(command)))


def log_probabilities(logits: Any) -> Any:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def divergences(exact: Any, rounded: Any) -> Any:
    wanted = log_probabilities(exact)
    return (np.exp(wanted) * (wanted - log_probabilities(rounded))).sum(-1)


def sample_text(context: llama_cpp_peer.Context, seed: int) -> list[int]:
    random, tokens = np.random.default_rng(seed), [1]
    context.forget_from(0)
    while len(tokens) < LENGTH:
        context.feed([tokens[-1:]], len(tokens) - 1)
        tokens.append(
            int(random.choice(context.model.vocabulary, p=np.exp(log_probabilities(context.logits()))))
        )
    return tokens


def peer_logits(checkpoint: Path, precision: str, texts: list[list[int]]) -> Any:
    """Fills `texts` first, if it is empty."""
    with tempfile.TemporaryDirectory() as scratch:
        llama_cpp_peer.write_gguf(checkpoint, precision, Path(scratch, "model.gguf"))
        model = llama_cpp_peer.Model(Path(scratch, "model.gguf"))
        context = llama_cpp_peer.Context(model, 2, 1, LENGTH)
        texts += [] if texts else [sample_text(context, seed) for seed in range(CONTEXTS)]
        logits = []
        for tokens in texts:
            context.forget_from(0)
            context.feed([tokens], 0)
            logits.append(context.logits())
        context.close()
        model.close()
    return np.array(logits)


def downloaded(program: str, model: str) -> Path:
    engine_logits(program, f"hf:{model}", "fp32", [1])
    home = os.environ.get("HF_HOME") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface"
    )
    folder = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub"), "models--" + model.replace("/", "--"))
    return folder / "snapshots" / (folder / "refs" / "main").read_text().strip()


def main(program: str) -> None:
    checkpoint = downloaded(program, MODEL)
    texts: list[list[int]] = []
    theirs, ours = {}, {}
    for precision in "fp32", "int8", "int4":
        theirs[precision] = peer_logits(checkpoint, precision, texts)
        ours[precision] = np.array(
            [engine_logits(program, str(checkpoint), precision, text) for text in texts]
        )
    print(f"{MODEL}, {CONTEXTS} contexts. In fp32 the engines diverge by", end=" ")
    print(f"{divergences(ours['fp32'], theirs['fp32']).mean():.1e}\n")
    print("| precision | mean divergence | llama.cpp's | ratio (95% bootstrap interval) |\n|---|---|---|---|")
    draws = np.random.default_rng(0).integers(CONTEXTS, size=(10_000, CONTEXTS))
    for precision in "int8", "int4":
        a, b = (divergences(logits["fp32"], logits[precision]) for logits in (ours, theirs))
        low, high = np.quantile(a[draws].mean(1) / b[draws].mean(1), [0.025, 0.975])
        ratio = f"{a.mean() / b.mean():.2f}x ({low:.2f} to {high:.2f})"
        ratio += ", MISSES 1x" if low > 1 else ""
        print(f"| {precision} | {a.mean():.4f} | {b.mean():.4f} | {ratio} |")
    print()


if __name__ == "__main__":
    main(sys.argv[1])
