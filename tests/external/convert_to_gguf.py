"""Runs llama.cpp's own converter on a checkpoint, leaving out the tokenizer, which seeded ones lack.

convert_to_gguf.py LLAMA_CPP_SOURCE CHECKPOINT FILE TYPE    under a Python that has torch and transformers
"""

import importlib
import json
import logging
import sys
import tempfile
from pathlib import Path
from typing import Any


def convert(source: Path, checkpoint: Path, file: Path, kind: str, **options: Any) -> None:
    """`kind` is a file type such as F32, and `options` go to the converter's class."""
    sys.path[:0] = [str(source / "gguf-py"), str(source)]
    gguf, conversion = importlib.import_module("gguf"), importlib.import_module("conversion")
    logging.disable(logging.WARNING)
    config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
    vocabulary = config.get("text_config", config)["vocab_size"]

    def set_no_vocabulary(model: Any) -> None:
        model.gguf_writer.add_tokenizer_model("none")
        model.gguf_writer.add_vocab_size(vocabulary)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for path in checkpoint.glob("*.safetensors*"):
            (folder / path.name).symlink_to(path.resolve())
        # It reads GPT-2's positions under an old name, and counts Gemma's tokens in the tokenizer.
        extra = {"n_ctx": config["n_positions"]} if "n_positions" in config else {}
        (folder / "config.json").write_text(json.dumps(config | extra), encoding="utf-8")
        tokenizer = {"model": {"vocab": [""] * vocabulary}, "added_tokens": []}
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
        converter = conversion.get_model_class(config["architectures"][0])
        converter.set_vocab, converter.no_mtp = set_no_vocabulary, True
        file_type = gguf.LlamaFileType["ALL_F32" if kind == "F32" else f"MOSTLY_{kind}"]
        converter(folder, file_type, file, **options).write()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
