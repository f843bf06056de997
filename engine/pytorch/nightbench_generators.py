"""The two ways to generate: transformers' own loop, and a loop over a Stepper."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any, Protocol

import torch
from nightbench_model import CachedModel, Stepper


class Generator(Protocol):
    vocabulary: int

    def generate(self, prompt: Any, steps: int, on_token: Callable[[], None]) -> tuple[Any, Any]:
        """Greedily, from an empty cache. Returns the tokens [batch, steps] and the last step's logits.

        The device may still be at work when `on_token` is called.
        """

    def logits_after(self, tokens: Any, prefill: int) -> Any:
        """Of tokens [1, count], fed `prefill` at once and the rest one by one."""

    def plans(self) -> int:
        """How many graphs have been compiled so far, if that is known."""


class StepLoop:
    def __init__(self, model: Stepper, compiled: bool) -> None:
        self.model = model
        self.vocabulary = model.vocab_size
        self._forward: Any = model
        if isinstance(model, CachedModel):
            model.set_compiled(compiled)
        elif compiled:
            self._forward = torch.compile(model)

    def generate(self, prompt: Any, steps: int, on_token: Callable[[], None]) -> tuple[Any, Any]:
        fed, position = [prompt], 0
        for _ in range(steps):
            logits = self._forward(fed[-1], position)
            position += fed[-1].shape[1]
            fed.append(logits.argmax(-1, keepdim=True))
            on_token()
        return torch.cat(fed[1:], 1), logits

    def logits_after(self, tokens: Any, prefill: int) -> Any:
        if isinstance(self.model, CachedModel):
            self.model.set_compiled(False)
            self.model.allocate(1, 16)
        logits = self.model(tokens[:, :prefill], 0)
        for position in range(prefill, tokens.shape[1]):
            logits = self.model(tokens[:, position : position + 1], position)
        return logits

    def plans(self) -> int:
        return len(self.model.shapes) if isinstance(self.model, CachedModel) else 0


def tensors_in(value: Any, seen: set[int]) -> list[Any]:
    """Every kind of layer has a cache of its own making, so its tensors are found by looking."""
    if id(value) in seen or isinstance(value, torch.nn.Module):
        return []
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        return [value] if value.is_floating_point() else []
    parts = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    return [
        tensor
        for part in (value.values() if isinstance(value, dict) else parts)
        for tensor in tensors_in(part, seen)
    ]


class TransformersLoop:
    """model.generate(), with the cache and the attention that transformers chooses for the model."""

    def __init__(self, model: Any, compiled: bool) -> None:
        import transformers

        self.model = model
        self.vocabulary: int = model.config.get_text_config().vocab_size
        self.cache: Any = None
        self._plain = model.forward
        # The checkpoint's own settings could sample, penalize or stop early.
        model.generation_config = transformers.GenerationConfig(do_sample=False, use_cache=True)
        if compiled:
            model.forward = torch.compile(model.forward)
            model.forward.__signature__ = inspect.signature(self._plain)

    def _run(
        self, prompt: Any, steps: int, on_logits: Callable[[Any], Any], on_token: Callable[[], None]
    ) -> Any:
        never = prompt.new_zeros(len(prompt), dtype=torch.bool)

        # A device that runs ahead of the host may be asked for a step too many.
        def stops(tokens: Any, *_: Any, **__: Any) -> Any:
            if tokens.shape[1] <= prompt.shape[1] + steps:
                on_token()
            return never

        def processes(tokens: Any, logits: Any) -> Any:
            return on_logits(logits) if tokens.shape[1] < prompt.shape[1] + steps else logits

        return self.model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=steps,
            logits_processor=[processes],
            stopping_criteria=[stops],
            return_dict_in_generate=True,
        )

    def generate(self, prompt: Any, steps: int, on_token: Callable[[], None]) -> tuple[Any, Any]:
        last: list[Any] = [None]

        def keep(logits: Any) -> Any:
            last[0] = logits
            return logits

        output = self._run(prompt, steps, keep, on_token)
        self.cache = output.get("cache", output.get("past_key_values"))
        return output.sequences[:, prompt.shape[1] :], last[0]

    def take_cache(self) -> list[Any]:
        """The tensors of the last generation's cache, which is then let go."""
        cache, self.cache = self.cache, None
        return tensors_in(cache, set())

    def logits_after(self, tokens: Any, prefill: int) -> Any:
        self.model.forward = self._plain
        seen: list[Any] = []

        def force(logits: Any) -> Any:
            seen.append(logits)
            wanted = tokens[:, min(prefill + len(seen), tokens.shape[1]) - 1]
            return torch.nn.functional.one_hot(wanted, logits.shape[1]).to(logits)

        self._run(tokens[:, :prefill], tokens.shape[1] - prefill + 1, force, lambda: None)
        return seen[-1]

    def follow(self, prompt: Any, steps: int, choose: Callable[[Any], list[int]]) -> None:
        class Stopped(Exception):
            pass

        def force(logits: Any) -> Any:
            if not (wanted := choose(logits)):
                raise Stopped
            return torch.nn.functional.one_hot(prompt.new_tensor(wanted), logits.shape[1]).to(logits)

        with contextlib.suppress(Stopped):
            self._run(prompt, steps, force, lambda: None)

    def plans(self) -> int:
        return int(torch._dynamo.utils.counters["stats"]["unique_graphs"])
