"""llama.cpp as a peer: a checkpoint's own weights as a GGUF, and its low-level decode call."""

import ctypes
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np

# Every matrix gets the type, embeddings too, so both engines hold the same bits a weight.
WEIGHT_TYPES = {"fp32": "F32", "fp16": "F16", "bf16": "BF16", "int8": "Q8_0", "int4": "Q4_0"}
QUIET = llama_cpp.llama_log_callback(lambda _level, _text, _data: None)
llama_cpp.llama_log_set(QUIET, None)
llama_cpp.llama_backend_init()


def describe_build() -> str:
    """Refuses a build that leaves out vector instructions of this CPU, which would be no peer."""
    features: str = llama_cpp.llama_print_system_info().decode()
    cpu = Path("/proc/cpuinfo")
    flags = cpu.read_text().split() if cpu.exists() else []
    names = {flag: flag.upper() for flag in ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8")}
    for flag, name in (names | {"avx512f": "AVX512", "asimddp": "DOTPROD", "i8mm": "MATMUL_INT8"}).items():
        if flag in flags and f"{name} = 1" not in features:
            raise SystemExit(f"llama.cpp was built without {name}, which this CPU has: {features}")
    return f"llama-cpp-python {llama_cpp.__version__}, {features.strip(' |')}"


def read_tensors(folder: Path) -> Iterator[tuple[str, Any]]:
    data = np.memmap(folder / "model.safetensors", np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        stored = data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
        if entry["dtype"] == "BF16":
            values = (stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        else:
            values = stored.view({"F32": np.float32, "F16": np.float16}[entry["dtype"]]).astype(np.float32)
        yield name, np.asarray(values).reshape(entry["shape"])


def write_gguf(folder: Path, precision: str, file: Path) -> None:
    """`folder` holds a Llama in one file. RoPE scaling is left out, since it changes no work."""
    config = json.loads((folder / "config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kind = gguf.GGMLQuantizationType[WEIGHT_TYPES[precision]]
    for name, values in read_tensors(folder):
        if "q_proj" in name or "k_proj" in name:
            # transformers rotates a head's two halves against each other, and llama.cpp its neighbours.
            values = (
                values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        theirs = names.get_name(name, try_suffixes=[".weight"])
        if values.ndim == 1:
            writer.add_tensor(theirs, values)
        else:
            writer.add_tensor(theirs, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    os.sync()  # or it would be written back while something is timed


class Model:
    def __init__(self, file: Path, weights: str = "repacked") -> None:
        """`weights` are mapped from the file, copied into memory, or copied and repacked."""
        params = llama_cpp.llama_model_default_params()
        params.n_gpu_layers = 0
        params.use_extra_bufts = weights == "repacked"
        params.load_mode = (
            llama_cpp.LLAMA_LOAD_MODE_MMAP if weights == "mapped" else llama_cpp.LLAMA_LOAD_MODE_NONE
        )
        self.handle = llama_cpp.llama_model_load_from_file(bytes(file), params)
        if not self.handle:
            raise SystemExit(f"llama.cpp cannot load {file}")
        self.vocabulary: int = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.handle))

    def close(self) -> None:
        llama_cpp.llama_model_free(self.handle)


@dataclass(frozen=True)
class Setting:
    flash: bool = False
    unified: bool = False
    cache: str = "F16"
    n_ubatch: int = 512

    def __str__(self) -> str:
        switches = "flash, " * self.flash + "unified, " * self.unified
        return f"{switches}{self.cache} cache, n_ubatch {self.n_ubatch}"


PLAIN = Setting()


class Context:
    def __init__(self, model: Model, threads: int, batch: int, length: int, setting: Setting = PLAIN) -> None:
        params = llama_cpp.llama_context_default_params()
        params.n_ctx = params.n_batch = batch * length
        params.n_seq_max = batch
        params.n_threads = params.n_threads_batch = threads
        params.flash_attn_type = int(setting.flash)
        params.kv_unified = setting.unified
        params.type_k = params.type_v = gguf.GGMLQuantizationType[setting.cache]
        params.n_ubatch = setting.n_ubatch
        self.handle = llama_cpp.llama_init_from_model(model.handle, params)
        if not self.handle:
            raise SystemExit("llama.cpp cannot make a context")
        self.model, self.threads, self.batch, self.setting = model, threads, batch, setting

    def close(self) -> None:
        llama_cpp.llama_free(self.handle)

    def forget_from(self, position: int) -> bool:
        """A recurrent state can only be forgotten whole, and then this returns False."""
        memory = llama_cpp.llama_get_memory(self.handle)
        if position > 0 and all(
            llama_cpp.llama_memory_seq_rm(memory, one, position, -1) for one in range(self.batch)
        ):
            return True
        llama_cpp.llama_memory_clear(memory, False)
        return position == 0

    def feed(self, steps: list[list[int]], position: int) -> float:
        """Gives every sequence each step's tokens. Only llama.cpp's own calls are timed, in seconds."""
        batches = []
        for tokens in steps:
            batch = llama_cpp.llama_batch_init(self.batch * len(tokens), 0, 1)
            batch.n_tokens = self.batch * len(tokens)
            for index in range(batch.n_tokens):
                sequence, offset = divmod(index, len(tokens))
                batch.token[index] = tokens[offset]
                batch.pos[index] = position + offset
                batch.n_seq_id[index] = 1
                batch.seq_id[index][0] = sequence
                batch.logits[index] = offset == len(tokens) - 1
            batches.append(batch)
            position += len(tokens)
        start = time.perf_counter()
        failed = any(llama_cpp.llama_decode(self.handle, batch) for batch in batches)
        llama_cpp.llama_synchronize(self.handle)
        seconds = time.perf_counter() - start
        for batch in batches:
            llama_cpp.llama_batch_free(batch)
        if failed:
            raise SystemExit("llama.cpp failed to decode")
        return seconds

    def saved(self) -> Any:
        """The first sequence's cache."""
        state = (ctypes.c_uint8 * llama_cpp.llama_state_seq_get_size(self.handle, 0))()
        llama_cpp.llama_state_seq_get_data(self.handle, state, len(state), 0)
        return state

    def restore(self, state: Any, sequence: int) -> None:
        if not llama_cpp.llama_state_seq_set_data(self.handle, state, len(state), sequence):
            raise SystemExit("llama.cpp cannot restore a cache")

    def fill_with_copies(self, tokens: list[int], length: int) -> None:
        """Of those tokens' keys and values. A step's work does not depend on them, and to feed a long prompt
        at every setting would take most of an hour."""
        self.feed([tokens], 0)
        piece = self.saved()
        joined = Context(self.model, self.threads, 2, length, replace(self.setting, unified=True))
        memory = llama_cpp.llama_get_memory(joined.handle)
        for first in range(0, length, len(tokens)):
            joined.restore(piece, 1)
            llama_cpp.llama_memory_seq_add(memory, 1, -1, -1, first)
            llama_cpp.llama_memory_seq_cp(memory, 1, 0, -1, -1)
            llama_cpp.llama_memory_seq_rm(memory, 1, -1, -1)
        self.restore(joined.saved(), 0)
        joined.close()

    def logits(self) -> Any:
        pointer = ctypes.cast(llama_cpp.llama_get_logits_ith(self.handle, -1), ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(pointer, (self.model.vocabulary,)).astype(np.float64)
