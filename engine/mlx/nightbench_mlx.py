"""The mlx-lm engine: reads a job on standard input, and writes events. See docs/engines.md."""

import os
import sys
from typing import Any

from nightbench_events import Refusal
from nightbench_runner import serve


def run(job: dict[str, Any]) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    # Before MLX reads them. Its only threads on a CPU are those of its BLAS, and fp32 must not mean TF32.
    settings = {"MLX_ENABLE_TF32": 0}
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        settings[name] = job["params"]["threads"]
    os.environ.update(
        {name: str(value) for name, value in settings.items() if f"env.{name}" not in job["params"]}
    )
    try:
        from nightbench_mlx_session import run_job
    except ImportError as error:
        raise Refusal("unsupported", f"{sys.executable} cannot import mlx-lm: {error}") from error
    run_job(job)


if __name__ == "__main__":
    serve(run)
