"""An mlx-lm model as the runner's Session."""

import platform
import time
from collections.abc import Callable
from typing import Any

import mlx.core as mx
import mlx_lm
from mlx_lm.generate import wired_limit
from mlx_lm.models.cache import make_prompt_cache
from nightbench_events import Refusal, emit, emit_value
from nightbench_memory import report_memory
from nightbench_mlx_loading import load
from nightbench_runner import measure

PREFILL_STEP = 2048  # mlx-lm's own default


class MlxSession:
    """It generates as mlx_lm.generate does: each step is queued before the last is waited for."""

    def __init__(self, model: Any, vocabulary: int, new_tokens: int) -> None:
        self.model, self.vocabulary, self.new_tokens = model, vocabulary, new_tokens
        self.prompt: Any = None
        self.cache: list[Any] = []
        self.chosen: list[Any] = []  # by step
        self.logits: Any = None

    def set_prompt(self, prompt: list[list[int]]) -> None:
        self.prompt = mx.array(prompt)
        mx.eval(self.prompt)

    def synchronize(self) -> None:
        mx.synchronize()

    def fill_cache(self, tokens: Any) -> None:
        """Only the cache is evaluated, so no logits are computed."""
        self.cache = make_prompt_cache(self.model)
        for start in range(0, tokens.shape[1], PREFILL_STEP):
            self.model(tokens[:, start : start + PREFILL_STEP], cache=self.cache)
            mx.eval([layer.state for layer in self.cache])
            mx.clear_cache()

    def queue_step(self, tokens: Any) -> None:
        self.logits = self.model(tokens, cache=self.cache)[:, -1]
        self.chosen.append(mx.argmax(self.logits, axis=-1, keepdims=True))
        mx.async_eval(self.chosen[-1])

    def generate(self, steps: int, on_token: Callable[[], None]) -> None:
        self.chosen = []
        self.fill_cache(self.prompt[:, :-1])
        self.queue_step(self.prompt[:, -1:])
        for step in range(steps):
            # The first token is not held up by queueing the second, which on a CPU can wait for room.
            if 0 < step < steps - 1:
                self.queue_step(self.chosen[-1])
            mx.eval(self.chosen[step])
            on_token()
            if step == 0 and steps > 1:
                self.queue_step(self.chosen[-1])

    def end_generation(self, token_times: list[float]) -> tuple[list[list[int]], bool]:
        self.cache = []
        return mx.concatenate(self.chosen, axis=1).T.tolist(), bool(mx.isfinite(self.logits).all())

    def after_timing(self) -> None:
        def take_peaks() -> dict[str, float]:
            peak = max(mx.get_peak_memory(), mx.get_active_memory())
            mx.reset_peak_memory()
            return {"max_allocated": peak}

        report_memory(self.generate, self.new_tokens, take_peaks)
        emit_value("cache_bytes", "B", sum(layer.nbytes for layer in self.cache))

    def logits_after(self, tokens: list[int], prefill: int) -> list[float]:
        fed = mx.array([tokens])
        self.fill_cache(fed[:, :prefill])
        for position in range(prefill, len(tokens)):
            self.queue_step(fed[:, position : position + 1])
        values: list[float] = self.logits[0].astype(mx.float32).tolist()
        return values

    def follow(self, prompt: list[list[int]], steps: int, choose: Callable[[bytes], list[int]]) -> None:
        fed = mx.array(prompt)
        self.fill_cache(fed[:, :-1])
        tokens = [row[-1] for row in prompt]
        for _ in range(steps):
            logits = self.model(mx.array(tokens)[:, None], cache=self.cache)[:, -1].astype(mx.float32)
            if not (tokens := choose(bytes(memoryview(mx.contiguous(logits))))):
                return


def choose_device(name: str) -> None:
    if name != "cpu" and not getattr(mx, name).is_available():
        raise Refusal("unsupported", f"this MLX has no {name} device")
    mx.set_default_device(mx.cpu if name == "cpu" else mx.gpu)


def run_job(job: dict[str, Any]) -> None:
    choose_device(job["params"]["device"])
    start = time.perf_counter()
    model, vocabulary = load(job)
    emit_value("load.latency", "s", time.perf_counter() - start)
    emit(
        "code",
        libraries={"mlx": mx.__version__, "mlx-lm": mlx_lm.__version__, "python": platform.python_version()},
    )
    with wired_limit(model):
        measure(MlxSession(model, vocabulary, job["params"]["new_tokens"]), job)
