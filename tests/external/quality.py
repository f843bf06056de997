"""Holds quality scores against transformers and llama-perplexity, and has two real sweeps answer a goal.

quality.py NIGHTBENCH LLAMA_CPP_SOURCE MLX_PYTHON    under a Python that has torch, with llama.cpp on the PATH
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
import transformers
from hub_fleet import why_unreachable
from other_engines import Bench, expect, run_checks

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BRIEF = {"device": "cpu", "prompt_len": 4, "new_tokens": 2, "warmup": 0, "repeats": 1}
ROOT = Path(__file__).resolve().parents[2]


def original() -> Path:
    return Path(
        huggingface_hub.snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors", "merges.txt"])
    )


def write_text(bench: Bench, characters: int) -> None:
    text = (ROOT / "docs/comparing.md").read_text() + (ROOT / "docs/running.md").read_text()
    (bench.folder / "text.txt").write_text(text[:characters])


def write_rounded(folder: Path) -> None:
    """The model with 6 bits a weight, kept in fp32, so that every engine computes the same from it."""
    folder.mkdir()
    tensors = safetensors.torch.load_file(original() / "model.safetensors")
    for name, tensor in tensors.items():
        runs = tensor.float().reshape(-1, 32)
        step = runs.abs().amax(1, keepdim=True).clamp(min=1e-9) / 31
        tensors[name] = ((runs / step).round() * step if tensor.dim() == 2 else runs).reshape(tensor.shape)
    safetensors.torch.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    for name in "config.json", "tokenizer.json", "tokenizer_config.json":
        shutil.copy(original() / name, folder)


def write_ggufs(bench: Bench, *kinds: str) -> None:
    converter = [sys.executable, f"{sys.argv[2]}/convert_hf_to_gguf.py", str(original()), "--outtype", "f32"]
    for command in (
        [*converter, "--outfile", "F32.gguf"],
        *(["llama-quantize", "F32.gguf", f"{kind}.gguf", kind] for kind in kinds),
    ):
        subprocess.run(command, cwd=bench.folder, check=True, capture_output=True)


def direct_figures(bench: Bench) -> dict[str, float]:
    """Over the whole vocabulary, on the tokens of the last reference."""
    (text,) = bench.rows("SELECT distributions FROM scorings WHERE purpose = 'reference'")[-1]
    models = [
        transformers.AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32).requires_grad_(False)
        for path in (original(), bench.folder / "rounded")
    ]
    divergences, agreements, surprisals = [], [], []
    for window in json.loads(text)["windows"]:
        tokens, count = torch.tensor([window["tokens"]]), len(window["positions"])
        p, q = (model(tokens).logits[0, -count - 1 : -1].double().log_softmax(-1) for model in models)
        divergences.append((p.exp() * (p - q)).sum(-1))
        agreements.append((p.argmax(-1) == q.argmax(-1)).double())
        surprisals.append(-q.gather(1, tokens[0, -count:, None]))
    kl, top1, surprisal = (torch.cat(values).mean() for values in (divergences, agreements, surprisals))
    return {
        "quality.kl": float(kl),
        "quality.top1": float(top1),
        "quality.perplexity": float(surprisal.exp()),
    }


def scores(bench: Bench, metric: str) -> list[Any]:
    rows = bench.ask("query", "sweep=last", "--metric", metric)
    expect(
        all(row["median"] is not None for row in rows),
        bench.rows("SELECT json_extract(score, '$.absent'), substr(log, -500) FROM scorings"),
    )
    return list(rows)


def scores_agree_with_transformers(bench: Bench) -> str:
    write_rounded(bench.folder / "rounded")
    write_text(bench, 4000)
    params = BRIEF | {"model": "rounded", "reference_model": f"hf:{MODEL}"}
    engines: list[dict[str, str]] = [{"engine": "native"}, {"engine": "pytorch"}]
    lines = []
    for name, more, metrics, further in (
        ("sampled", {}, ["quality.kl", "quality.top1"], []),
        (
            "text",
            {"quality_text": "text.txt"},
            ["quality.kl", "quality.perplexity"],
            [{"engine": "mlx-lm", "python": sys.argv[3]}],
        ),
    ):
        bench.run({"params": params | more, "zip": [engines + further]})
        direct = direct_figures(bench)
        for metric in metrics:
            ratios = {
                row["params"]["engine"]: round(row["median"] / direct[metric], 4)
                for row in scores(bench, metric)
            }
            expect(all(abs(ratio - 1) <= 0.02 for ratio in ratios.values()), (metric, ratios))
            lines.append(f"{name} {metric} is {direct[metric]:.4g} directly, and ours over that {ratios}")
    bounds = bench.rows("SELECT json_extract(score, '$.kl_bound'), length(distributions) FROM scorings")
    return "\n  ".join(["", *lines, f"bounds, and bytes of the references: {bounds}"])


def scores_agree_with_llama_perplexity(bench: Bench) -> str:
    write_ggufs(bench, "Q8_0", "Q4_K_M")
    write_text(bench, 12_000)
    params = BRIEF | {"reference_model": f"hf:{MODEL}", "quality_text": "text.txt"}
    bench.run(
        {
            "params": params,
            "matrix": {"model": ["Q8_0.gguf", "Q4_K_M.gguf"], "engine": ["native", "llama.cpp"]},
            "overrides": [{"when": "engine = llama.cpp", "set": {"env.LLAMA_ARG_UBATCH": "16"}}],
        }
    )

    def perplexity_tool(*words: str) -> str:
        flags = ["-c", "256", "-b", "256", "-f", "text.txt", "--no-escape", "--kl-divergence-base", "base"]
        command = ["llama-perplexity", *flags, *words]
        return subprocess.check_output(command, cwd=bench.folder, stderr=subprocess.STDOUT, text=True)

    perplexity_tool("-m", "F32.gguf")
    # From 32 tokens at once, a build with BLAS no longer rounds the activations, as it does in decode.
    printed = {
        model: perplexity_tool("-m", model, "--kl-divergence", "-ub", "16")
        for model in ("Q8_0.gguf", "Q4_K_M.gguf")
    }
    lines = []
    for metric, pattern in (
        ("quality.kl", r"Mean +KLD: +([\d.]+)"),
        ("quality.perplexity", r"Mean PPL\(Q\) +: +([\d.]+)"),
    ):
        for row in scores(bench, metric):
            model, engine = row["params"]["model"], row["params"]["engine"]
            theirs = float(re.findall(pattern, printed[model])[0])
            lines.append(
                f"{model} on {engine}: {metric} {row['median']:.4g}, {row['median'] / theirs:.3f}x theirs"
            )
            expect(abs(row["median"] / theirs - 1) <= 0.1, lines)
    return "\n  ".join(["", *lines])


def scoring_takes_little_memory(bench: Bench) -> str:
    write_ggufs(bench, "Q8_0")

    def peak(params: dict[str, Any], quality: bool) -> float:
        """Of the largest process of a run."""
        (bench.folder / "s.yaml").write_text(
            json.dumps({"params": BRIEF | params, "trials": 1, "reruns": 0, "quality": quality})
        )
        command = [sys.argv[1], "run", "s.yaml", "--db", "r.db", "--python", sys.executable]
        # A child starts with its parent's peak, so a small one starts the run.
        waiter = (
            "import resource,subprocess,sys; subprocess.run(sys.argv[1:], capture_output=True);"
            "print(resource.getrusage(-1).ru_maxrss)"
        )
        variables = os.environ | {"NIGHTBENCH_CACHE_DIR": str(bench.folder / "cache")}
        return (
            int(
                subprocess.check_output(
                    ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", waiter, *command],
                    cwd=bench.folder,
                    env=variables,
                )
            )
            * 1024
            / 1e6
        )

    peak({"model": "random:tiny"}, False)  # A machine's first job measures its bandwidth, in 1 GiB.
    beyond = {}
    for params in (
        {"model": str(original())},
        {"model": str(original()), "engine": "pytorch"},
        {"model": "Q8_0.gguf", "engine": "llama.cpp"},
    ):
        without = peak(params, False)
        beyond[params.get("engine", "native")] = round(peak(params, True) - without)
        scores(bench, "quality.kl")
    expect(max(beyond.values()) < 200, beyond)
    return f"MB beyond a run without it: {beyond}"


def answer_text(bench: Bench) -> str:
    return "\n" + subprocess.check_output(
        [sys.argv[1], "answer", "--db", "r.db"], cwd=bench.folder, text=True
    )


def the_fastest_precision_that_keeps_quality(bench: Bench) -> str:
    shutil.copy(ROOT / "sweeps/examples/goal.yaml", bench.folder)
    bench.ask("run", "goal.yaml", "--set", "device=cpu")
    (answer,) = bench.ask("answer")
    expect(answer["confirmed"] and answer["params"]["precision"] == "int8", answer)
    expect(answer["unlimited"]["params"]["precision"] == "int4", answer)
    events = subprocess.check_output(answer["recipe"], shell=True, text=True)
    expect('"event":"generation"' in events, events)
    return answer_text(bench)


def the_server_flags_with_the_most_throughput(bench: Bench) -> str:
    write_ggufs(bench, "Q8_0")
    shutil.copy(ROOT / "sweeps/examples/search.yaml", bench.folder)
    bench.ask(
        "run",
        "search.yaml",
        "--set",
        "model=./Q8_0.gguf",
        "--set",
        "device=cpu",
        "--set",
        "search={budget: 24}",
        "--set",
        "reruns=0",
    )
    (answer,) = bench.ask("answer")
    expect(answer["confirmed"] and answer["figures"]["ttft.p99"]["median"] <= 2, answer)
    expect(answer["recipe"].startswith("llama-server --model "), answer)
    return answer_text(bench)


if __name__ == "__main__":
    if reason := why_unreachable():
        print(f"SKIPPED: real quality scores and answers, since the hub cannot be reached: {reason}")
    else:
        run_checks(
            scores_agree_with_transformers,
            scores_agree_with_llama_perplexity,
            scoring_takes_little_memory,
            the_fastest_precision_that_keeps_quality,
            the_server_flags_with_the_most_throughput,
        )
