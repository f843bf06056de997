"""Measures what each of the engine's settings does, as the tables of docs/performance.md.

    effects.py NIGHTBENCH [EXPERIMENT]...

An experiment is a sweep whose points run back to back in a shuffled order, trial after trial. A ratio is the
median, over trials, of a point's figure divided by the first point's in the same trial.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Experiment:
    params: dict[str, Any]
    axis: str
    values: list[Any]
    metrics: list[str]


SMOLLM2 = {"model": "random:smollm2-135m", "warmup": 1, "repeats": 1}
ADAPTIVE = {"model": "random:adaptive-103m", "prompt_len": 16, "warmup": 1, "repeats": 1}
DIM256 = {"model": "random:dim256", "prompt_len": 1, "new_tokens": 1024, "warmup": 1, "repeats": 1}
EXPERIMENTS = {
    "cache": Experiment(
        SMOLLM2 | {"precision": "bf16", "prompt_len": 16, "max_sequence_len": 2048},
        "dynamic",
        [True, False],
        ["decode.latency"],
    ),
    "plans": Experiment(
        DIM256 | {"compile": True},
        "dynamic_length_multiplier",
        [512, 128, 32, 8, 2],
        ["compile.plans", "compile.latency"],
    ),
    "compile": Experiment(DIM256, "compile", [False, True], ["decode.latency"]),
    "attention": Experiment(
        DIM256 | {"prompt_len": 4096, "new_tokens": 1},
        "attn_backend",
        ["flash", "mem_efficient", "math"],
        ["prefill.max_ram", "prefill.latency"],
    ),
    "budget": Experiment(
        ADAPTIVE | {"policy": "forced_single", "repeats": 5}, "budget", [1, 4, 8], ["decode.latency"]
    ),
    "policy": Experiment(
        ADAPTIVE | {"budget": 8},
        "policy",
        ["forced_single", "budget0", "controller", "forced_pair", "dense_forced"],
        ["decode.latency", "ops_per_token"],
    ),
    "precision": Experiment(
        SMOLLM2 | {"model": "hf:HuggingFaceTB/SmolLM2-135M-Instruct"},
        "precision",
        ["fp32", "bf16", "int8", "int4"],
        ["decode.throughput", "prefill.throughput", "quality.logit_error"],
    ),
}


def measure(program: str, experiment: Experiment, trials: int = 6) -> list[dict[str, Any]]:
    sweep = {
        "params": experiment.params,
        "matrix": {experiment.axis: experiment.values},
        "pair_on": experiment.axis,
        "trials": trials,
        "quality": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sweep.yaml")
        file.write_text(json.dumps(sweep), encoding="utf-8")
        database = ["--db", str(Path(folder, "results.db"))]
        done = subprocess.run([program, "run", str(file), *database], capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        query = [program, "query", "status = ok", "--results", "--format", "json", *database]
        return list(json.loads(subprocess.check_output(query)))


def by_trial(results: list[dict[str, Any]], axis: str, value: Any, metric: str) -> dict[int, float]:
    return {
        result["trial"]: result["metrics"][metric]
        for result in results
        if result["params"][axis] == value and metric in result["metrics"]
    }


def cell(figures: dict[int, float], base: dict[int, float]) -> str:
    if not figures:
        return ""
    ratios = [figures[trial] / base[trial] for trial in figures if trial in base]
    text = f"{statistics.median(figures.values()):.4g}"
    if ratios and figures != base:
        text += f", {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
    return text


def main(program: str, names: list[str]) -> None:
    for name in names or EXPERIMENTS:
        experiment = EXPERIMENTS[name]
        results = measure(program, experiment)
        print(f"\n{name}: {json.dumps(experiment.params)}")
        for metric in experiment.metrics:
            figures = [by_trial(results, experiment.axis, value, metric) for value in experiment.values]
            for value, own in zip(experiment.values, figures, strict=True):
                print(f"  {metric} at {experiment.axis}={value}: {cell(own, figures[0])}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
