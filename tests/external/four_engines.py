"""Runs mlx-lm for real, and one model on four engines.

four_engines.py NIGHTBENCH GGUF MLX_PYTHON    under a Python that has torch, with llama.cpp on the PATH

GGUF is SmolLM2-135M-Instruct, and MLX_PYTHON a Python that has mlx-lm.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from other_engines import SMALL, Bench, expect, run_checks
from smollm2_gguf import MODEL

TINY = SMALL | {"model": "random:tiny", "device": "cpu"}
MLX = {"engine": "mlx-lm", "python": sys.argv[3]}


def mlx_lm_gives_the_native_output(bench: Bench) -> str:
    settings = [{"engine": "native"}, MLX, *(MLX | {"precision": name} for name in ("bf16", "int4"))]
    bench.run({"params": TINY | {"batch": 2}, "zip": [settings]})
    bench.expect_all_ok()
    outputs = bench.rows(
        "SELECT DISTINCT checkpoint_sha256, output_sha256 FROM results WHERE precision = 'fp32'"
    )
    expect(len(outputs) == 1, outputs)
    (audit,) = bench.ask("audit", outputs[0][0])
    expect(audit["verdict"] == "reproducible", audit)
    row = bench.ask("query", "precision=int4")[0]
    expect(row["quantization"] == "affine, 4 bits, group 64", row)
    return "ok"


def mlx_lm_seeds_what_the_native_engine_cannot(bench: Bench) -> str:
    config = {"model_type": "gemma2", "vocab_size": 256, "hidden_size": 64, "intermediate_size": 64}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
    quantized = {"rms_norm_eps": 1e-6, "quantization": {"bits": 4, "group_size": 32}}
    for name, keys in ("gemma", quantized), ("unknown", {"model_type": "unheard_of"}):
        (bench.folder / name).mkdir()
        (bench.folder / name / "config.json").write_text(json.dumps(config | keys))
    bench.run({"params": TINY | MLX, "matrix": {"model": ["random:gemma", "random:unknown"]}})
    ends = bench.rows("SELECT status, error FROM results ORDER BY model")
    expect([status for status, _ in ends] == ["ok", "unsupported"], ends)
    row = bench.ask("query", "status=ok")[0]
    expect(row["quantization"] == "affine, 4 bits, group 32", row)
    return "ok"


def one_sweep_pairs_four_engines(bench: Bench) -> str:
    for command in (
        ["llama-quantize", "--allow-requantize", sys.argv[2], "whole.gguf", "Q4_K_M"],
        ["llama-gguf-split", "--split-max-tensors", "150", "whole.gguf", "smol"],
    ):
        subprocess.run(command, cwd=bench.folder, check=True, capture_output=True)
    models = {"default": f"hf:{MODEL}", "llama.cpp": "smol-00001-of-00002.gguf"}
    sizes = {"prompt_len": 8, "new_tokens": 4, "warmup": 1, "repeats": 1}
    bench.run(
        {
            "params": sizes | {"model": models, "device": "cpu"},
            "matrix": {"engine": ["native", "pytorch", "llama.cpp", "mlx-lm"], "batch": [1, 2]},
            "overrides": [{"when": "engine = mlx-lm", "set": {"python": sys.argv[3]}}],
            "pair_on": "engine",
            "trials": 2,
        }
    )
    bench.expect_all_ok()
    rows = bench.ask("compare", "engine=native", "engine!=native")
    expect([row["pairs"] for row in rows] == [2] * 6, rows)
    outputs = bench.rows("SELECT DISTINCT output_sha256 FROM results WHERE engine != 'llama.cpp'")
    expect(len(outputs) == 2, outputs)
    kinds = {row["quantization"] for row in bench.ask("query", "engine=llama.cpp")}
    expect(kinds == {"Q4_K_M"}, kinds)
    (audit,) = bench.ask("audit", "./whole.gguf")
    expect(audit["result_count"] == 4, audit)
    return "ok"


def llama_bench_says_when_it_runs_out_of_memory(bench: Bench) -> str:
    params = {"model": sys.argv[2], "device": "cpu", "new_tokens": 2}
    bench.run(
        {
            "params": params,
            "zip": [[{"prompt_len": 16, "mmap": False}, {"prompt_len": 16, "load_mode": "none"}]],
        }
    )
    bench.expect_all_ok()
    limited = bench.folder / "limited"
    limited.write_text('#!/bin/sh\nulimit -v 4000000\nexec llama-bench "$@"\n')
    limited.chmod(0o755)
    bench.run({"params": params | {"prompt_len": 1_000_000}}, "--llama-bench", str(limited))
    ends = bench.rows("SELECT status, error FROM results WHERE status != 'ok'")
    expect([status for status, _ in ends] == ["oom"], ends)
    return str(ends[0][1])


def the_hubs_own_shared_blobs_are_used(bench: Bench) -> str:
    """huggingface_hub does this by itself only after a download over Xet, which a mirror may lack."""
    import huggingface_hub
    from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

    cache = bench.folder / "hub"
    files = ["config.json", "model.safetensors"]
    weights = Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=files, cache_dir=cache), files[1])
    blob = Path(os.path.normpath(weights.parent / weights.readlink()))
    if not blob.is_symlink():
        publish_blob_to_shared_store(
            blob_path=str(blob), xet_hash="ab" * 32, cache_dir=cache, expected_size=blob.stat().st_size
        )
    expect(blob.is_symlink() and weights.resolve().name != blob.name, weights.resolve())
    for offline in "0", "1":
        bench.variables = {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": offline}
        bench.run({"params": SMALL | {"model": f"hf:{MODEL}", "device": "cpu", "seed": int(offline)}})
    ends = bench.rows("SELECT status, checkpoint_sha256 FROM results")
    expect(ends == [("ok", blob.name)] * 2 and blob.is_symlink(), ends)
    return f"with huggingface_hub {huggingface_hub.__version__}"


if __name__ == "__main__":
    run_checks(
        mlx_lm_gives_the_native_output,
        mlx_lm_seeds_what_the_native_engine_cannot,
        one_sweep_pairs_four_engines,
        llama_bench_says_when_it_runs_out_of_memory,
        the_hubs_own_shared_blobs_are_used,
    )
