"""Runs other benchmarks for real, imports what they write, and holds that to the figures that they print.

    real_tools.py NIGHTBENCH GGUF [MODEL]

Each tool is looked for on the PATH. MODEL is a folder or a name on the hub, for the tokenizer and for mlx-lm.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from other_engines import expect
from smollm2_gguf import MODEL


class Tools:
    def __init__(self, program: str, gguf: str, model: str, folder: Path) -> None:
        self.program, self.gguf, self.model, self.folder = program, gguf, model, folder

    def run(self, *command: str) -> str:
        environment = os.environ | {"COLUMNS": "250", "NIGHTBENCH_DB": str(self.folder / "r.db")}
        ended = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=600
        )
        expect(ended.returncode == 0, ended.stdout + ended.stderr)
        return ended.stdout

    def load(self, file: str, text: str | None = None) -> None:
        if text is not None:
            (self.folder / file).write_text(text)
        (self.folder / "r.db").unlink(missing_ok=True)
        self.run(self.program, "import", file)

    def stored(self, column: str, metric: str) -> list[float]:
        """The figure of each result of the last import."""
        query = f"""SELECT {column} AS figure FROM metrics JOIN results USING (result_id)
                    WHERE metric = '{metric}' AND status = 'ok' ORDER BY json_extract(params, '$.batch')"""
        return [row["figure"] for row in self.rows("sql", query)]

    def rows(self, *arguments: str) -> Any:
        return json.loads(self.run(self.program, *arguments, "--format", "json"))

    def hold(self, column: str, metric: str, printed: list[str], scale: float = 1) -> None:
        """A stored figure may be off by half of the last digit that was printed."""
        stored = self.stored(column, metric)
        expect(printed and len(stored) == len(printed), (metric, stored, printed))
        for ours, text in zip(stored, printed, strict=True):
            slack = 0.501 * 10 ** -len(text.partition(".")[2])
            expect(abs(ours * scale - float(text.replace(",", ""))) <= slack, (metric, ours, text))
        print(f"  {column} {metric}: {stored}, printed as {printed}")

    def hold_load(self, **load: object) -> None:
        params = self.rows("query", "sweep=last")[0]["params"]
        expect(load.items() <= params.items(), params)

    @contextlib.contextmanager
    def server(self) -> Iterator[str]:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        command = [
            "llama-server",
            "-m",
            self.gguf,
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "-np",
            "2",
            "-t",
            "1",
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                deadline = time.monotonic() + 60
                while not answers(f"{url}/health"):
                    expect(
                        process.poll() is None and time.monotonic() < deadline, "llama-server did not start"
                    )
                    time.sleep(0.1)
                yield url
            finally:
                process.terminate()


def answers(url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


def table_rows(text: str, bar: str) -> list[list[str]]:
    return [
        [cell.strip() for cell in line.split(bar)[1:-1]] for line in text.splitlines() if line.startswith(bar)
    ]


def check_batched_bench(tools: Tools) -> None:
    command = ["llama-batched-bench", "-m", tools.gguf, "-c", "512", "-npp", "16", "-ntg", "4", "-npl", "1,2"]
    table, lines = tools.run(*command), tools.run(*command, "--output-format", "jsonl")
    metrics = {
        "prefill.latency": "t_pp",
        "prefill.throughput": "speed_pp",
        "decode.latency": "t_tg",
        "decode.throughput": "speed_tg",
    }
    tools.load("batched.md", table)
    for column, metric in enumerate(metrics, start=4):
        tools.hold("median", metric, [row[column] for row in table_rows(table, "|")[2:]])
    tools.load("batched.jsonl", lines)
    for metric, key in metrics.items():
        tools.hold("median", metric, re.findall(rf'"{key}": ([\d.]+)', lines))
    tools.hold_load(prompt_len=16, new_tokens=5)


def check_mlx_lm(tools: Tools) -> None:
    printed = tools.run("mlx_lm.benchmark", "--model", tools.model, "-p", "8", "-g", "3", "-n", "2")
    tools.load("mlx.txt", printed)
    for metric, key in {"prefill.throughput": "prompt_tps", "decode.throughput": "generation_tps"}.items():
        tools.hold("mean", metric, re.findall(rf"Averages:.*{key}=([\d.]+)", printed))
    tools.hold_load(batch=1, prompt_len=8, new_tokens=3)


def check_aiperf(tools: Tools) -> None:
    options = "--endpoint-type chat --streaming --concurrency 2 --request-count 6 --isl 16 --osl 6"
    quiet = "--no-gpu-telemetry --no-server-metrics --ui-type none --artifact-dir aiperf"
    with tools.server() as url:
        printed = tools.run(
            "aiperf",
            "profile",
            "-m",
            "m",
            "--tokenizer",
            tools.model,
            "--url",
            url,
            *f"{options} {quiet}".split(),
        )
    rows = {row[0]: row[1:] for row in table_rows(printed, "│")}  # avg, min, max, p99, p90, p50
    tools.load("aiperf/profile_export_aiperf.json")
    for label, metric in {
        "Time to First Token": "ttft",
        "Inter Token Latency": "tpot",
        "Request Latency": "e2el",
    }.items():
        figures = rows[f"{label} (ms)"]
        tools.hold("mean", metric, [figures[0]], 1000)
        tools.hold("median", f"{metric}.p99", [figures[3]], 1000)
        tools.hold("median", metric, [figures[5]], 1000)
    tools.hold("mean", "output_throughput", rows["Output Token Throughput (tokens/sec)"][:1])
    tools.hold("mean", "request_throughput", rows["Request Throughput (requests/sec)"][:1])
    tools.hold_load(concurrency=2, requests=6, prompt_len=16, new_tokens=6)


def check_guidellm(tools: Tools) -> None:
    with tools.server() as url:
        printed = tools.run(
            *("guidellm", "run", "--backend", f"kind=openai_http,target={url}"),
            *("--profile", "kind=concurrent,streams=2", "--constraint", "kind=max_requests,count=6"),
            *("--data", "kind=synthetic_text,prompt_tokens=16,output_tokens=6"),
            *("--tokenizer", f"kind=huggingface_auto,model={tools.model}"),
        )

    def row_under(title: str) -> list[str]:
        row = next(row for row in table_rows(printed.partition(title)[2], "|") if row[:1] == ["concurrent@2"])
        return [cell.split()[0].rstrip("*") for cell in row[1:]]

    tools.load("benchmarks.json")
    times = row_under("Request Latency Statistics")  # the mean, median and p95 of each
    for first, metric, scale in (0, "e2el", 1), (3, "ttft", 1000), (9, "tpot", 1000):
        for offset, column in enumerate(["mean", "median", "p95"]):
            tools.hold(column, metric, [times[first + offset]], scale)
    rates = row_under("Server Throughput Statistics")
    for place, metric in (2, "request_throughput"), (4, "output_throughput"), (5, "total_token_throughput"):
        tools.hold("mean", metric, [rates[place]])
    tools.hold_load(concurrency=2, requests=6, prompt_len=16, new_tokens=6)


def main(program: str, gguf: str, model: str = MODEL) -> None:
    checks = {
        ("llama-batched-bench",): check_batched_bench,
        ("mlx_lm.benchmark",): check_mlx_lm,
        ("aiperf", "llama-server"): check_aiperf,
        ("guidellm", "llama-server"): check_guidellm,
    }
    for needed, check in checks.items():
        if missing := [name for name in needed if shutil.which(name) is None]:
            print(f"SKIPPED: the import of a real run of {needed[0]}, since there is no {missing[0]}")
            continue
        print(needed[0])
        with tempfile.TemporaryDirectory() as scratch:
            check(Tools(program, gguf, model, Path(scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
