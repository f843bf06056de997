"""OpenVINO GenAI's LLMPipeline, on a model from Optimum Intel and NNCF. The times are its own."""

import shutil
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import openvino_genai
from converting import converted

MODEL = "openvino_model.xml"


def export(dtype: str, source: Path, target: Path) -> None:
    import torch

    # The converter calls these by the public names that they had in earlier releases of PyTorch.
    torch.jit.trace, torch.jit.script = torch.jit._trace.trace, torch.jit._script.script
    torch.jit.freeze = torch.jit._freeze.freeze
    from optimum.exporters.openvino import export_from_model
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(source, dtype=dtype)
    export_from_model(
        model, target, task="text-generation-with-past", stateful=True, patch_16bit_model=dtype != "float32"
    )


def compress(plain: Path, precision: str, _source: Path, target: Path) -> None:
    """As ours: every matrix, with no calibration. NNCF has groups only for 4 bits, and else a scale for each
    row."""
    import nncf

    options = {"mode": nncf.CompressWeightsMode.INT4_SYM, "group_size": 32, "all_layers": True}
    model = nncf.compress_weights(
        openvino.Core().read_model(plain / MODEL), **options if precision == "int4" else {}
    )
    shutil.copytree(plain, target, ignore=shutil.ignore_patterns("openvino_model.*"))
    openvino.save_model(model, target / MODEL, compress_to_fp16=False)


class Peer:
    def __init__(
        self, checkpoint: Path, files: Path, threads: int, precision: str, attention: str, cache: str = ""
    ) -> None:
        dtype = {"fp32": "float32", "fp16": "float16"}.get(precision, "bfloat16")
        self.folder = converted(checkpoint, files / f"openvino-{dtype}", partial(export, dtype))
        self.attention = attention
        self.properties: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads}
        if precision.startswith("int"):
            convert = partial(compress, self.folder, precision)
            self.folder = converted(checkpoint, files / f"openvino-{precision}", convert)
        # By default it rounds its cache to 8 bits, and on some CPUs computes in 16.
        if cache:
            self.properties["KV_CACHE_PRECISION"] = cache
        if precision == "fp32":
            self.properties["INFERENCE_PRECISION_HINT"] = "f32"

    @cached_property
    def pipeline(self) -> Any:
        return openvino_genai.LLMPipeline(
            self.folder, "CPU", ATTENTION_BACKEND=self.attention, **self.properties
        )

    def seconds(self, prompts: Any, steps: int) -> float:
        config = openvino_genai.GenerationConfig(max_new_tokens=steps + 1, ignore_eos=True)
        inputs = openvino_genai.TokenizedInputs(
            openvino.Tensor(prompts), openvino.Tensor(np.ones_like(prompts))
        )
        metrics = self.pipeline.generate(inputs, config).perf_metrics
        if metrics.get_num_generated_tokens() != len(prompts) * (steps + 1):
            raise SystemExit("OpenVINO did not generate every token")
        return (
            float(metrics.get_tpot().mean * len(prompts) * steps if steps else metrics.get_ttft().mean) / 1000
        )

    def filled(self, prompts: Any, _spare: int) -> Callable[[int], float]:
        """Paged attention finds the prompt in its prefix cache. The other keeps its cache only in a chat."""
        if self.attention == "PA":
            return partial(self.seconds, prompts)
        self.pipeline.finish_chat()
        self.pipeline.start_chat()
        self.seconds(prompts, 0)
        return partial(self.seconds, prompts[:, -1:].copy())

    @cached_property
    def request(self) -> Any:
        """The pipeline gives no logits, so these come from the same model on the runtime beneath it."""
        return (
            openvino.Core().compile_model(self.folder / MODEL, "CPU", self.properties).create_infer_request()
        )

    def logits(self, tokens: list[int], prompt: int) -> Any:
        self.request.reset_state()
        found = []
        for end in range(prompt, len(tokens) + 1):
            first = 0 if end == prompt else end - 1
            inputs = {"input_ids": np.array([tokens[first:end]]), "position_ids": np.arange(first, end)[None]}
            inputs |= {"attention_mask": np.ones((1, end), np.int64), "beam_idx": np.zeros(1, np.int32)}
            found.append(self.request.infer(inputs)[0][0, -1])
        return found
