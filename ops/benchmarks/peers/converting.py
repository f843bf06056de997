"""Converting a checkpoint once, and keeping the result."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path


def converted(checkpoint: Path, target: Path, convert: Callable[[Path, Path], None]) -> Path:
    """`convert` gets the checkpoint with a tokenizer, which converters insist on, and the folder to write."""
    if target.exists():
        return target
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    partial = target.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        # ONNX Runtime stops at the model's last position, and the longest case decodes on from 8192.
        config = json.loads((checkpoint / "config.json").read_text())
        config["max_position_embeddings"] = max(config["max_position_embeddings"], 16384)
        Path(scratch, "config.json").write_text(json.dumps(config))
        Path(scratch, "model.safetensors").symlink_to(checkpoint / "model.safetensors")
        words = Tokenizer(models.WordLevel({"?": 0, "<": 1, ">": 2}, "?"))
        PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<", eos_token=">").save_pretrained(scratch)
        convert(Path(scratch), partial)
    return partial.rename(target)
