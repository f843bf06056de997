"""Converting a checkpoint once, and keeping the result while it is current."""

import hashlib
import json
import mmap
import shutil
import tempfile
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path


def origin_of(checkpoint: Path) -> str:
    """What a conversion depends on: the checkpoint, these scripts, and the converters' versions."""
    lines = sorted(f"{package.name} {package.version}" for package in distributions())
    scripts = sorted(Path(__file__).parent.glob("*.py"))
    for path in checkpoint / "config.json", checkpoint / "model.safetensors", *scripts:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            lines.append(f"{path.name} {hashlib.sha256(content).hexdigest()}")
    return "\n".join(lines)


def converted(checkpoint: Path, target: Path, convert: Callable[[Path, Path], None]) -> Path:
    """`convert` gets the checkpoint with a tokenizer, which converters insist on, and the folder to write."""
    origin, noted = origin_of(checkpoint), target / "origin.txt"
    if noted.exists() and noted.read_text() == origin:
        return target
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    partial = target.with_suffix(".partial")
    for stale in target, partial:
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        # ONNX Runtime stops at the model's last position, and the longest case decodes on from 8192.
        config = json.loads((checkpoint / "config.json").read_text())
        config["max_position_embeddings"] = max(config["max_position_embeddings"], 16384)
        Path(scratch, "config.json").write_text(json.dumps(config))
        Path(scratch, "model.safetensors").symlink_to(checkpoint / "model.safetensors")
        words = Tokenizer(models.WordLevel({"?": 0, "<": 1, ">": 2}, "?"))
        PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<", eos_token=">").save_pretrained(scratch)
        convert(Path(scratch), partial)
    (partial / noted.name).write_text(origin)
    return partial.rename(target)
