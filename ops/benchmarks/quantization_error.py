"""The error of int8 and int4 against that of each peer's quantized forms, on a real checkpoint.

The texts are sampled by the fp32 model. Every engine's logits, as it decodes them, are held against
nightbench's in fp32, by the Kullback-Leibler divergence of the next token. A peer's row for fp32 shows that
it computes the same model.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llama_cpp_peer
import numpy as np
from turns import QUANTIZED, THREADS, print_header, print_row
from versus_peers import FORMS, add_peer_arguments, start_peer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = 16
LENGTH = 32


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


def downloaded(program: str, model: str) -> Path:
    command = [program, "engine", "logits", "--model", f"hf:{model}", "--tokens", "1", "--set", "device=cpu"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    home = os.environ.get("HF_HOME") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface"
    )
    folder = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub"), "models--" + model.replace("/", "--"))
    return folder / "snapshots" / (folder / "refs" / "main").read_text().strip()


def our_logits(
    programs: Path, model: Path, texts: list[list[int]], phase: str = "decode", precision: str = "fp32"
) -> Any:
    command = [str(programs / "nightbench-step-logits"), str(model), str(PROMPT), phase, precision]
    printed = subprocess.check_output(command, input="\n".join(map(json.dumps, texts)).encode())
    return np.frombuffer(printed, np.float32).reshape(len(texts), LENGTH - PROMPT + 1, -1)


@contextmanager
def peer_context(file: Path) -> Iterator[llama_cpp_peer.Context]:
    model = llama_cpp_peer.Model(file)
    context = llama_cpp_peer.Context(model, THREADS, 1, 256)
    yield context
    context.close()
    model.close()


def their_logits(context: llama_cpp_peer.Context, tokens: list[int], phase: str) -> Any:
    logits = []
    for end in range(PROMPT, len(tokens) + 1):
        first = 0 if end == PROMPT or phase == "prefill" else end - 1
        if first == 0:
            context.forget_from(0)
        context.feed([tokens[first:end]], first)
        logits.append(context.logits())
    return np.array(logits)


def text_errors(exact: Any, logits: Any) -> Any:
    """The mean divergence in each text that `logits` has."""
    pairs = zip(exact[: len(logits)], logits, strict=True)
    return np.array([divergences(x.astype(float), y.astype(float)).mean() for x, y in pairs])


def error_cells(ours: Any, theirs: Any, target: float | None = None) -> list[str]:
    ours = ours[: len(theirs)]
    draws = np.random.default_rng(0).integers(len(theirs), size=(10_000, len(theirs)))
    low, high = np.quantile(ours[draws].mean(1) / theirs[draws].mean(1), [0.025, 0.975])
    ratio = ours.mean() / theirs.mean()
    verdict = f", MISSES {target}x" if target and ratio > target else ""
    return [f"{ours.mean():.5f}", f"{theirs.mean():.5f}", f"{ratio:.3f}x ({low:.3f} to {high:.3f}){verdict}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_peer_arguments(parser)
    parser.add_argument("--texts", type=int, default=40, help="for llama.cpp; the slower peers get a fifth")
    options = parser.parse_args()
    checkpoint = downloaded(str(options.programs / "nightbench"), MODEL)
    print(f"{MODEL}\n")
    print_header("precision", "peer", "our divergence", "the peer's", "ratio (95% bootstrap interval)")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model.gguf")
        llama_cpp_peer.write_gguf(checkpoint, "fp16", file)
        with peer_context(file) as context:
            texts = [sample_text(context, seed) for seed in range(options.texts)]
        exact = our_logits(options.programs, checkpoint, texts)
        for precision in ["fp32", *QUANTIZED]:
            target = 1 if precision in QUANTIZED else None
            own = texts if precision in QUANTIZED else texts[:1]
            ours = text_errors(exact, our_logits(options.programs, checkpoint, own, precision=precision))
            llama_cpp_peer.write_gguf(checkpoint, precision, file)
            with peer_context(file) as context:
                theirs = text_errors(exact, [their_logits(context, text, "decode") for text in own])
            print_row(precision, "llama.cpp", *error_cells(ours, theirs, target))
            for peer in options.peers:
                for form in FORMS[peer][precision]:
                    logits = Path(scratch, "logits.npy")
                    with start_peer(options, peer, form, checkpoint) as server:
                        server.ask({"texts": own[: -(-len(own) // 5)], "prompt": PROMPT, "file": str(logits)})
                    print_row(
                        precision,
                        f"{peer}, {form}",
                        *error_cells(ours, text_errors(exact, np.load(logits)), target),
                    )
    print()


if __name__ == "__main__":
    main()
