"""A transformers model on nightbench's own preallocated cache, a step at a time."""

from typing import Any, Protocol

import torch
from nightbench_events import Refusal
from torch.nn.attention import SDPBackend, sdpa_kernel


class Stepper(Protocol):
    """What is timed. A user's `entry` may return one of its own."""

    vocab_size: int

    def __call__(self, tokens: Any, position: int) -> Any:
        """From tokens [batch, count] that start at `position`, the last one's logits [batch, vocabulary]."""


def needs_own_cache(reason: str) -> Refusal:
    advice = "leave out dynamic, dynamic_length_multiplier and attn_backend, and transformers' own runs it"
    return Refusal("unsupported", f"{reason}; {advice}")


class CachedModel:
    """transformers' own layers, with an attention function that keeps the cache and calls SDPA.

    transformers' caches cannot attend over a rounded-up part of themselves, and change between its releases.
    """

    def __init__(self, model: Any, params: dict[str, Any], device: str) -> None:
        import transformers

        kinds = set(getattr(model.config.get_text_config(), "layer_types", None) or []) - {
            "full_attention",
            "sliding_attention",
        }
        if kinds or getattr(model, "_is_stateful", False):
            kind = min(kinds, default="recurrent")
            raise needs_own_cache(f"nightbench has no cache for the model's {kind} layers")
        if params.get("gpu_count", 1) > 1:
            raise needs_own_cache("nightbench's cache is for one GPU")
        self.model = model
        self.vocab_size: int = model.get_input_embeddings().num_embeddings
        self.shapes: set[tuple[int, int]] = set()
        self._capacity: int = params["max_sequence_len"]
        self._bucket: int = params["dynamic_length_multiplier"] if params["dynamic"] else self._capacity
        self._expands_heads = params["attn_backend"] == "mem_efficient"
        self._device = device
        self._cache: dict[int, tuple[Any, Any]] = {}
        self._positions: Any = None
        self._attended = 0
        self._masks: dict[int, Any] = {}  # of this step, by window
        self._forward = self._logits
        transformers.AttentionInterface.register("nightbench", self._attend)
        model.set_attn_implementation("nightbench")

    def allocate(self, batch: int, capacity: int | None = None) -> None:
        """One token shows what each layer keeps."""
        self._cache = {}
        self._capacity = capacity or self._capacity
        self._positions, self._attended = torch.arange(1, device=self._device), 1
        self._logits(torch.zeros((batch, 1), dtype=torch.long, device=self._device))
        if len(self._cache) < getattr(self.model.config.get_text_config(), "num_hidden_layers", 1):
            raise needs_own_cache("not all the model's layers use transformers' attention interface")

    def set_compiled(self, compiled: bool) -> None:
        self._forward = torch.compile(self._logits, dynamic=False) if compiled else self._logits

    def cache_bytes(self) -> int:
        return sum(part.nbytes for layer in self._cache.values() for part in layer)

    def cache_dtype(self) -> Any:
        return next(iter(self._cache.values()))[0].dtype

    def __call__(self, tokens: Any, position: int) -> Any:
        end = position + tokens.shape[1]
        self._positions = torch.arange(position, end, device=self._device)
        self._attended = min(-(-end // self._bucket) * self._bucket, self._capacity) if self._bucket else end
        self.shapes.add((tokens.shape[1], self._attended))
        return self._forward(tokens)

    def plain_logits(self, tokens: Any) -> Any:
        """As transformers computes them by itself. The cache is given up, to make room."""
        self._cache, self._masks = {}, {}
        self.model.set_attn_implementation("sdpa" if self.model._supports_sdpa else "eager")
        try:
            with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
                return self.model(input_ids=tokens, use_cache=False, logits_to_keep=1).logits[:, -1]
        finally:
            self.model.set_attn_implementation("nightbench")

    def _logits(self, tokens: Any) -> Any:
        self._masks = {}
        positions = self._positions.unsqueeze(0)
        output = self.model(input_ids=tokens, position_ids=positions, use_cache=False, logits_to_keep=1)
        return output.logits[:, -1]

    def _mask(self, window: int) -> Any:
        # The filled part needs none, and CUDA's flash kernel would take none.
        if not self._bucket and window >= self._attended:
            return None
        if window not in self._masks:
            behind = self._positions.unsqueeze(1) - torch.arange(self._attended, device=self._device)
            self._masks[window] = (behind >= 0) & (behind < window)
        return self._masks[window]

    def _attend(
        self, module: Any, query: Any, key: Any, value: Any, *_: Any, **more: Any
    ) -> tuple[Any, None]:
        if module.layer_idx not in self._cache:
            if unknown := [name for name in ("softcap", "s_aux") if more.get(name) is not None]:
                raise needs_own_cache(f"SDPA cannot apply the model's {unknown[0]}")
            self._cache[module.layer_idx] = (
                key.new_zeros((*key.shape[:2], self._capacity, key.shape[3])),
                value.new_zeros((*value.shape[:2], self._capacity, value.shape[3])),
            )
        keys, values = self._cache[module.layer_idx]
        keys.index_copy_(2, self._positions, key)
        values.index_copy_(2, self._positions, value)
        keys, values = keys[:, :, : self._attended], values[:, :, : self._attended]
        groups = query.shape[1] // keys.shape[1]
        if self._expands_heads and groups > 1:
            keys, values = keys.repeat_interleave(groups, 1), values.repeat_interleave(groups, 1)
        mask = self._mask(more.get("sliding_window") or self._capacity)
        output = torch.nn.functional.scaled_dot_product_attention(
            query,
            keys,
            values,
            attn_mask=mask,
            is_causal=mask is None and query.shape[2] > 1,
            scale=more.get("scaling"),
            enable_gqa=query.shape[1] != keys.shape[1],
        )
        return output.transpose(1, 2).contiguous(), None
