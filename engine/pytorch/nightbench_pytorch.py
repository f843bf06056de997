"""The PyTorch engine: reads a job on standard input, and writes events. See docs/engines.md."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from nightbench_events import Refusal, first_line
from nightbench_runner import serve


def run(job: dict[str, Any]) -> None:
    # The agent removes the folder afterwards. A run that is done again gets a new one in it.
    scratch = tempfile.mkdtemp(dir=Path(os.environ["NIGHTBENCH_EVENTS"]).parent)
    # Before torch reads them. With a compiler's cache left by an earlier trial, no run would be cold.
    for name in "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "HF_MODULES_CACHE":
        if f"env.{name}" not in job["params"]:
            os.environ[name] = str(Path(scratch, name.lower()))
    if "entry" in job["params"]:
        sys.path.insert(1, str(Path.cwd()))
    else:
        os.environ["HF_HUB_OFFLINE"] = "1"
    try:
        from nightbench_session import run_job
    except ImportError as error:
        raise Refusal("unsupported", f"{sys.executable} cannot import torch: {error}") from error
    try:
        run_job(job)
    except RuntimeError as error:
        reason = f"RuntimeError: {first_line(error)}"
        if "no available kernel" not in reason.lower() and "no viable backend" not in reason.lower():
            raise
        hint = "On CUDA, flash takes no fp32 and no mask; leave attn_backend out, and torch chooses."
        raise Refusal("unsupported", f"{reason} {hint}") from error


if __name__ == "__main__":
    serve(run)
