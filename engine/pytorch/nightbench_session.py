"""A PyTorch model as the runner's Session."""

import contextlib
import importlib
import platform
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from nightbench_device import Device
from nightbench_events import Refusal, emit, emit_value, is_out_of_memory
from nightbench_generators import Generator, StepLoop, TransformersLoop
from nightbench_loading import describe, is_of_transformers, load
from nightbench_memory import report_memory
from nightbench_model import CachedModel
from nightbench_runner import is_scoring, measure

# Between the timed path and transformers' plain one, as for an audit.
TOLERANCES = {torch.float32: 2e-4, torch.float16: 0.02}


class TorchSession:
    def __init__(self, generator: Generator, device: Device, params: dict[str, Any]) -> None:
        self.generator, self.device, self.params = generator, device, params
        self.stepper = generator.model if isinstance(generator, StepLoop) else None
        self.vocabulary = generator.vocabulary
        self.prompt: Any = None
        self.output: Any = None  # this generation's tokens and last logits
        self.first: Any = None  # the first generation's
        self.plan_counts: list[int] = []  # before this generation, and after each step
        self.compiling = 0.0
        self.cache_bytes = self.stepper.cache_bytes() if isinstance(self.stepper, CachedModel) else 0

    def set_prompt(self, prompt: list[list[int]]) -> None:
        self.prompt = torch.tensor(prompt, device=self.device.name)

    def synchronize(self) -> None:
        self.device.wait()

    def generate(self, steps: int, on_token: Callable[[], None]) -> None:
        def when_done() -> None:
            self.device.wait()
            on_token()
            self.plan_counts.append(self.generator.plans())

        self.plan_counts = [self.generator.plans()]
        self.output = self.generator.generate(self.prompt, steps, when_done)

    def end_generation(self, token_times: list[float]) -> tuple[list[list[int]], bool]:
        (tokens, logits), self.output = self.output, None
        cache = self.generator.take_cache() if isinstance(self.generator, TransformersLoop) else []
        if self.first is None:
            self.first = tokens.cpu(), logits.cpu().double()
            self.cache_bytes += sum(tensor.nbytes for tensor in cache)
        starts, counts = [0.0, *token_times], self.plan_counts
        self.compiling += sum(
            end - starts[i] for i, end in enumerate(token_times) if counts[i + 1] > counts[i]
        )
        # Some models rule tokens out with minus infinity.
        return tokens.T.tolist(), bool((logits < torch.inf).all() and logits.amax(-1).isfinite().all())

    def after_timing(self) -> None:
        report_memory(self.generate, self.params["new_tokens"], self.device.take_memory_peaks)
        if self.cache_bytes:
            emit_value("cache_bytes", "B", self.cache_bytes)
        if self.params["compile"] and self.generator.plans():
            emit_value("compile.latency", "s", self.compiling)
            emit_value("compile.plans", "", self.generator.plans())
        if isinstance(self.stepper, CachedModel):
            self.check_against_plain(self.stepper)

    def check_against_plain(self, model: CachedModel) -> None:
        """The cache, the masks and the compiler must not have changed what the model computes."""
        generated, last_logits = self.first
        tokens = self.prompt[0].tolist() + generated[0, :-1].tolist()
        try:
            expected = model.plain_logits(self.prompt.new_tensor([tokens]))[0].cpu().double()
        except (MemoryError, RuntimeError) as failure:
            if not is_out_of_memory(failure):
                raise
            print("The last logits were not checked: the job fits in memory, but the check does not.")
            return
        error = float((last_logits[0] - expected).norm() / expected.norm())
        if not error <= TOLERANCES.get(model.model.dtype, 0.1):
            raise Refusal("wrong_output", f"the last logits are {error:.2g} from transformers' plain ones")

    def logits_after(self, tokens: list[int], prefill: int) -> list[float]:
        is_users = self.stepper is not None and not isinstance(self.stepper, CachedModel)
        if is_users and (self.params["batch"] > 1 or self.params["max_sequence_len"] < len(tokens)):
            return []  # a user's own cache has room only for the job's sizes
        logits = self.generator.logits_after(self.prompt.new_tensor([tokens]), prefill)[0].float().cpu()
        values: list[float] = [] if logits.isneginf().any() else logits.tolist()
        return values

    def follow(self, prompt: list[list[int]], steps: int, choose: Callable[[bytes], list[int]]) -> None:
        assert isinstance(self.generator, TransformersLoop)
        tokens = torch.tensor(prompt, device=self.device.name)
        self.generator.follow(tokens, steps, lambda logits: choose(logits.float().cpu().numpy().tobytes()))


def make_generator(model: Any, job: dict[str, Any], device: Device, kernel: str | None) -> Generator:
    """nightbench's own cache runs only where the sweep asks for what transformers' caches lack."""
    params = job["params"]
    if not is_of_transformers(model):
        # Elsewhere torch's own choice is flash.
        if kernel is None and device.name == "cuda":
            emit("implementation", attention="sdpa")
        return StepLoop(model, params["compile"])
    if is_scoring():
        describe(model, params.get("precision"), model.dtype)
        return TransformersLoop(model, compiled=False)
    states_cache = "dynamic" in job["named"] or "dynamic_length_multiplier" in job["named"]
    if (
        states_cache
        or not params["dynamic"]
        or params["dynamic_length_multiplier"]
        or kernel == "mem_efficient"
    ):
        cached = CachedModel(model, params, device.name)
        cached.allocate(params["batch"])
        describe(model, params.get("precision"), cached.cache_dtype())
        emit("implementation", cache="nightbench", attention=kernel or "sdpa")
        return StepLoop(cached, params["compile"])
    attention = model.config.get_text_config()._attn_implementation
    if attention != "sdpa" and kernel == "flash":
        raise Refusal(
            "unsupported", f"transformers runs this model with {attention} attention; leave attn_backend out"
        )
    describe(model, params.get("precision"), model.dtype)
    emit(
        "implementation",
        cache="transformers",
        attention=kernel if kernel and attention == "sdpa" else attention,
    )
    return TransformersLoop(model, params["compile"])


def run_job(job: dict[str, Any]) -> None:
    params = job["params"]
    if params["policy"] != "budget0":
        raise Refusal("unsupported", "only the native engine runs a policy")
    torch.set_num_threads(params["threads"])
    for limit in "recompile_limit", "accumulated_recompile_limit":
        setattr(importlib.import_module("torch._dynamo").config, limit, 1_000_000)
    # Importing takes seconds, and is no part of loading.
    with contextlib.suppress(ImportError):
        importlib.import_module("transformers.modeling_utils")
    device = Device(params["device"], params.get("gpu_count", 1))
    with torch.no_grad(), contextlib.ExitStack() as kernels:
        start = time.perf_counter()
        model = load(job, device)
        is_chosen = "attn_backend" in job["named"] or params["attn_backend"] != "flash"
        kernel = params["attn_backend"] if is_chosen else None
        if kernel:
            kernels.enter_context(device.attention_kernel(kernel))
        generator = make_generator(model, job, device, kernel)
        device.wait()
        emit_value("load.latency", "s", time.perf_counter() - start)
        libraries = device.libraries() | {"python": platform.python_version()}
        if "transformers" in sys.modules:
            libraries["transformers"] = sys.modules["transformers"].__version__
        emit("code", libraries=libraries)
        measure(TorchSession(generator, device, params), job)
