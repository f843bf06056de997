"""Writes a Llama of seeded Q4_K and Q6_K blocks, with no tokenizer, and with only the standard library.

seeded_gguf.py 1b|tiny FILE
"""

from __future__ import annotations

import os
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

# Width, the MLP's width, layers and vocabulary. Heads have 64 dimensions, and four share their keys.
SHAPES = {"1b": (2048, 8192, 16, 128256), "tiny": (256, 256, 2, 256)}
F32, Q4_K, Q6_K = 0, 12, 14
Q4_K_M = 15
BLOCK = 256
ALIGNMENT = 32


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value)) + value.encode()


def entry(key: str, value: str | int | float) -> bytes:
    if isinstance(value, str):
        return text(key) + struct.pack("<I", 8) + text(value)
    return text(key) + (
        struct.pack("<II", 4, value) if isinstance(value, int) else struct.pack("<If", 6, value)
    )


def tensors(hidden: int, inner: int, layers: int, vocabulary: int) -> Iterator[tuple[str, int, list[int]]]:
    """Each has its columns first. As in Q4_K_M, half of the layers have finer values and down projections."""
    yield "token_embd", Q6_K, [hidden, vocabulary]
    yield "output_norm", F32, [hidden]
    for layer in range(layers):
        finer = Q6_K if layer % 2 == 0 else Q4_K
        for name, kind, shape in (
            ("attn_norm", F32, [hidden]),
            ("attn_q", Q4_K, [hidden, hidden]),
            ("attn_k", Q4_K, [hidden, hidden // 4]),
            ("attn_v", finer, [hidden, hidden // 4]),
            ("attn_output", Q4_K, [hidden, hidden]),
            ("ffn_norm", F32, [hidden]),
            ("ffn_gate", Q4_K, [hidden, inner]),
            ("ffn_up", Q4_K, [hidden, inner]),
            ("ffn_down", finer, [inner, hidden]),
        ):
            yield f"blk.{layer}.{name}", kind, shape


def values(kind: int, shape: list[int], source: random.Random) -> bytes:
    """The scales give weights a mean of 0 and a variance of about 1 / columns. Blocks repeat after 1009."""
    if kind == F32:
        return struct.pack("<f", 1) * shape[0]
    size = shape[0] ** -0.5
    blocks = [
        struct.pack("<ee", size / 270, 7.5 * size / 270) + source.randbytes(140)
        if kind == Q4_K
        else source.randbytes(208) + struct.pack("<e", size / 1370)
        for _ in range(1009)
    ]
    whole, rest = divmod(shape[0] * shape[1] // BLOCK, len(blocks))
    return b"".join(blocks) * whole + b"".join(blocks[:rest])


def main(size: str, file: Path) -> None:
    hidden, inner, layers, vocabulary = SHAPES[size]
    keys: dict[str, str | int | float] = {
        "general.architecture": "llama",
        "general.file_type": Q4_K_M,
        "llama.context_length": 8192,
        "llama.embedding_length": hidden,
        "llama.block_count": layers,
        "llama.feed_forward_length": inner,
        "llama.attention.head_count": hidden // 64,
        "llama.attention.head_count_kv": hidden // 256,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "llama.vocab_size": vocabulary,
        "tokenizer.ggml.model": "no_vocab",
    }
    listed = list(tensors(hidden, inner, layers, vocabulary))
    header = b"GGUF" + struct.pack("<IQQ", 3, len(listed), len(keys))
    header += b"".join(entry(key, value) for key, value in keys.items())
    source = random.Random(0)
    data = [values(kind, shape, source) for _, kind, shape in listed]
    offset = 0
    for index, (name, kind, shape) in enumerate(listed):
        header += text(name + ".weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)
        offset += len(data[index]) + -len(data[index]) % ALIGNMENT
    with file.open("wb") as out:
        for part in [header, *data]:
            out.write(part + bytes(-len(part) % ALIGNMENT))
        out.flush()
        os.fsync(out.fileno())  # or it would be written back while something is timed


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
