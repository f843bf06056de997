"""ONNX Runtime GenAI, on a model from its own builder, which on a CPU has no weights of 16 bits."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai
from converting import converted


def build(precision: str, source: Path, target: Path) -> None:
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", str(source), "-o", str(target)]
    command += ["-p", precision, "-e", "cpu", "-c", str(source / "cache")]
    command += ["--extra_options", "hf_token=false", "prune_lm_head=true"]
    subprocess.run(command, check=True, stderr=subprocess.STDOUT)


def decode(generator: Any, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        generator.generate_next_token()
    return time.perf_counter() - start


class Peer:
    def __init__(self, checkpoint: Path, files: Path, threads: int, precision: str) -> None:
        folder = converted(checkpoint, files / f"onnxruntime-{precision}", partial(build, precision))
        config = onnxruntime_genai.Config(str(folder))
        config.overlay(
            json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
        )
        self.model = onnxruntime_genai.Model(config)

    def generator(self, batch: int, length: int) -> Any:
        params = onnxruntime_genai.GeneratorParams(self.model)
        params.set_search_options(batch_size=batch, min_length=length, max_length=length, do_sample=False)
        return onnxruntime_genai.Generator(self.model, params)

    def seconds(self, prompts: Any, steps: int) -> float:
        generator = self.generator(len(prompts), prompts.shape[1] + steps + 2)
        start = time.perf_counter()
        generator.append_tokens(prompts.astype(np.int32))
        generator.generate_next_token()
        return decode(generator, steps) if steps else time.perf_counter() - start

    def filled(self, prompts: Any, spare: int) -> Callable[[int], float]:
        """In pieces, since its attention holds the scores of a whole piece."""
        generator = self.generator(len(prompts), prompts.shape[1] + spare)
        for first in range(0, prompts.shape[1], 512):
            generator.append_tokens(prompts[:, first : first + 512].astype(np.int32))
        generator.generate_next_token()
        return partial(decode, generator)

    def logits(self, tokens: list[int], prompt: int) -> Any:
        generator = self.generator(1, len(tokens) + 1)
        found = []
        for end in range(prompt, len(tokens) + 1):
            generator.append_tokens(np.array(tokens[0 if end == prompt else end - 1 : end], np.int32))
            found.append(generator.get_output("logits")[0, -1].copy())
        return found
