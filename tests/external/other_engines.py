"""Runs the PyTorch and llama.cpp engines on the real tools.

other_engines.py NIGHTBENCH pytorch|distilgpt2  under a Python that has torch and transformers
other_engines.py NIGHTBENCH llama.cpp PROGRAM   under one that has gguf; PROGRAM is llama-bench
"""

import contextlib
import hashlib
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hub_fleet import why_unreachable

EXAMPLES = Path(__file__).resolve().parent.parent.parent / "sweeps" / "examples"
SMALL = {"prompt_len": 8, "new_tokens": 8, "warmup": 1, "repeats": 2}
OWN_MODEL = """
import transformers

def build(params, model_path):
    return transformers.AutoModelForCausalLM.from_pretrained(model_path)

def hybrid(params, model_path):
    sizes = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
    config = transformers.Lfm2Config(**sizes, layer_types=["conv", "full_attention"])
    return transformers.AutoModelForCausalLM.from_config(config)

def without_flash(params, model_path):
    import torch

    def step(tokens, position):
        # On a CPU flash takes no values that are wider than the keys, as on CUDA it takes no fp32.
        rows = torch.nn.functional.one_hot(tokens, 64).float()
        values = torch.cat([rows, rows], -1)
        return torch.nn.functional.scaled_dot_product_attention(rows, rows, values)[:, -1, :64]

    step.vocab_size = 64
    return step
"""


class Bench:
    """A folder with a database of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.variables: dict[str, str] = {}

    def output(self, *arguments: str) -> Any:
        command, variables = [sys.argv[1], *arguments, "--db", "r.db"], os.environ | self.variables
        ended = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        expect(ended.stdout, ended.stderr)
        return json.loads(ended.stdout)

    def ask(self, *arguments: str) -> Any:
        return self.output(*arguments, "--format", "json")

    def record(self, result: str) -> Any:
        return self.output("show", result, "--record")

    def run(self, sweep: dict[str, Any], *options: str) -> None:
        (self.folder / "s.yaml").write_text(json.dumps({"trials": 1, "reruns": 0} | sweep))
        self.ask("run", "s.yaml", "--python", sys.executable, *options)

    def rows(self, sql: str, *values: object) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self.folder / "r.db")) as database:
            return database.execute(sql, values).fetchall()

    def expect_all_ok(self) -> None:
        failures = self.rows("SELECT status, error FROM results WHERE status != 'ok'")
        expect(not failures, failures)

    def samples(self, metric: str, where: str = "1") -> list[float]:
        tables = "samples JOIN results USING (result_id)"
        sql = f"SELECT value FROM {tables} WHERE metric = ? AND {where} ORDER BY position"
        return [value for (value,) in self.rows(sql, metric)]


def expect(holds: object, seen: object) -> None:
    if not holds:
        raise AssertionError(seen)


def run_checks(*checks: Callable[[Bench], str]) -> None:
    for check in checks:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{check.__name__.replace('_', ' ')}: {check(Bench(Path(scratch)))}", flush=True)


def distilgpt2_agrees_on_both_engines(bench: Bench) -> str:
    if reason := why_unreachable():
        return f"SKIPPED, since the hub cannot be reached: {reason}"
    bench.run(
        {
            "params": SMALL | {"model": "hf:distilbert/distilgpt2", "device": "cpu"},
            "matrix": {"engine": ["native", "pytorch"]},
            "pair_on": "engine",
            "trials": 6,
        }
    )
    bench.expect_all_ok()
    (row,) = bench.ask("compare", "engine=pytorch", "engine=native")
    expect(row["pairs"] == 6 and row["low"] <= row["ratio"] <= row["high"], row)
    outputs = bench.rows("SELECT DISTINCT checkpoint_sha256, output_sha256 FROM results")
    expect(len(outputs) == 1, outputs)
    (audit,) = bench.ask("audit", outputs[0][0])
    expect((audit["verdict"], audit["result_count"]) == ("reproducible", 12), audit)
    return f"native over pytorch is {row['ratio']:.2f} [{row['low']:.2f}, {row['high']:.2f}]"


def every_setting_gives_the_native_output(bench: Bench) -> str:
    (bench.folder / "own.py").write_text(OWN_MODEL)
    settings = [
        {"engine": "native"},
        {"attn_backend": "math", "dynamic_length_multiplier": 5},
        {"dynamic": False, "entry": "own:build"},
        {"precision": "bf16"},
        {"precision": "int4"},
    ]
    params = SMALL | {"engine": "pytorch", "model": "random:tiny", "device": "cpu", "batch": 2}
    bench.run({"params": params, "zip": [settings]})
    refused = bench.rows("SELECT precision, status FROM results WHERE status != 'ok'")
    expect(refused == [("int4", "unsupported")], bench.rows("SELECT error FROM results"))
    outputs = bench.rows(
        "SELECT DISTINCT checkpoint_sha256, output_sha256 FROM results WHERE precision = 'fp32'"
    )
    expect(len(outputs) == 1, outputs)
    (audit,) = bench.ask("audit", outputs[0][0])
    expect(audit["verdict"] == "reproducible", audit)
    sizes = bench.samples("cache_bytes", "precision = 'fp32'")
    expect(len(sizes) == 3 and len(set(sizes)) == 1, sizes)
    return "ok"


def what_would_be_mislabelled_is_refused(bench: Bench) -> str:
    package = bench.folder / "repo" / "src" / "own"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(OWN_MODEL)
    git = ["git", "-C", str(bench.folder / "repo"), "-c", "user.name=test", "-c", "user.email="]
    for arguments in ["init", "-q"], ["add", "."], ["commit", "-q", "-m", "first"]:
        subprocess.run([*git, *arguments], check=True)
    params = SMALL | {"engine": "pytorch", "model": "random:tiny", "device": "cpu", "entry": "own:build"}
    params |= {"repo": "repo", "env.PYTHONPATH": str(package.parent)}
    settings: list[dict[str, object]] = [{"at": "src"}, {"at": "."}, {"at": "src", "precision": "int4"}]
    settings += [{"at": "src", "entry": "own:hybrid", "dynamic": False}]
    bench.run({"params": params, "zip": [settings], "workdir": "{at}"})
    ends = bench.rows("SELECT status || ': ' || ifnull(error, '') FROM results ORDER BY 1")
    starts = ["failed: own was imported from", "ok", "unsupported: int4 needs"]
    starts += ["unsupported: nightbench has no cache for the model's conv"]
    expect(all(end.startswith(start) for (end,), start in zip(ends, starts, strict=True)), ends)
    return "ok"


def an_unstated_kernel_is_torchs_to_choose(bench: Bench) -> str:
    (bench.folder / "own.py").write_text(OWN_MODEL)
    params = SMALL | {"engine": "pytorch", "model": "random:tiny", "device": "cpu"}
    ends = []
    for more in {}, {"attn_backend": "flash"}:
        bench.run({"params": params | {"entry": "own:without_flash"} | more})
        ends.append(bench.rows("SELECT status, error FROM results")[-1])
    expect([status for status, _ in ends] == ["ok", "unsupported"], ends)
    return "ok"


def kv_buckets_compile_once_a_bucket(bench: Bench) -> str:
    sets = ["engine=pytorch", "model=random:tiny", "device=cpu", "attn_backend=math", "prompt_len=8"]
    sets += ["new_tokens=12", "decode_steps=[12]", "trials=1", "reruns=0"]
    sweep = str(EXAMPLES / "kv-buckets.yaml")
    bench.ask("run", sweep, "--python", sys.executable, *(f"--set={setting}" for setting in sets))
    bench.expect_all_ok()
    slowdowns = []
    for dynamic, plans in (False, 2), (True, 3):
        where = f"json_extract(params, '$.dynamic') = {int(dynamic)}"
        expect(bench.samples("compile.plans", where) == [plans], bench.samples("compile.plans"))
        cold, *later = bench.samples("generate.latency", where)
        slowdowns.append(cold / statistics.median(later))
    expect(min(slowdowns) > 10, slowdowns)
    return "the cold run takes {:.0f} times a warm one, and with buckets {:.0f}".format(*slowdowns)


def write_gguf(file: Path) -> None:
    import gguf
    import numpy as np

    width, hidden, words = 64, 128, 256
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(128)
    writer.add_embedding_length(width)
    writer.add_block_count(1)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(words)
    writer.add_tokenizer_model("no_vocab")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    shapes = {"token_embd": (words, width), "blk.0.ffn_down": (width, hidden)}
    shapes |= {f"blk.0.attn_{name}": (width, width) for name in ("q", "k", "v", "output")}
    shapes |= {f"blk.0.ffn_{name}": (hidden, width) for name in ("gate", "up")}
    random, kind = np.random.default_rng(0), gguf.GGMLQuantizationType.Q8_0
    for name, shape in shapes.items():
        weights = random.normal(0, 0.05, shape).astype(np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)
    for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_bench_samples_are_the_tools_own(bench: Bench) -> str:
    model, wrapper = bench.folder / "m.gguf", bench.folder / "copying"
    write_gguf(model)
    wrapper.write_text('#!/bin/sh\n"$TOOL" "$@" | tee -a printed\n')
    wrapper.chmod(0o755)
    params = {"engine": "llama.cpp", "model": "m.gguf", "device": "cpu", "prompt_len": 16, "new_tokens": 9}
    bench.run({"params": params | {"ubatch_size": 8, "env.TOOL": sys.argv[3]}}, "--llama-bench", str(wrapper))
    bench.expect_all_ok()
    prefill, decode = map(json.loads, (bench.folder / "printed").read_text().splitlines())
    for phase, row, sizes in ("prefill", prefill, [16, 0, 0, 8]), ("decode", decode, [0, 8, 16, 8]):
        expect([row[key] for key in ("n_prompt", "n_gen", "n_depth", "n_ubatch")] == sizes, row)
        ours = [round(seconds * 1e9) for seconds in bench.samples(f"{phase}.latency")]
        expect(len(ours) == 3 and ours == row["samples_ns"], (ours, row))
        rates = zip(bench.samples(f"{phase}.throughput"), row["samples_ts"], strict=True)
        expect(all(abs(a / b - 1) < 1e-5 for a, b in rates), row)
    stored = bench.rows("SELECT checkpoint_sha256, precision FROM results")
    expect(stored == [(hashlib.sha256(model.read_bytes()).hexdigest(), "int8")], stored)
    return f"with build {prefill['build_number']}"


CHECKS: dict[str, list[Callable[[Bench], str]]] = {
    "pytorch": [
        every_setting_gives_the_native_output,
        what_would_be_mislabelled_is_refused,
        an_unstated_kernel_is_torchs_to_choose,
        kv_buckets_compile_once_a_bucket,
    ],
    "distilgpt2": [distilgpt2_agrees_on_both_engines],
    "llama.cpp": [llama_bench_samples_are_the_tools_own],
}

if __name__ == "__main__":
    run_checks(*CHECKS[sys.argv[2]])
