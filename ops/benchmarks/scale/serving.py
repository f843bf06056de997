"""Measures the load generator against a server with known timings, and beside AIPerf. It needs Linux."""

import argparse
import contextlib
import json
import os
import re
import resource
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from figures import at_least, at_most, interleaved, line, ratios, report

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPLY = 16  # tokens, where the clients are compared on llama-server
Figures = dict[str, float]


def tree_megabytes(pid: int) -> float:
    """The proportional set size of a process and its descendants, so that shared pages count once."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1]
        children = [
            child
            for task in Path(f"/proc/{pid}/task").iterdir()
            for child in (task / "children").read_text().split()
        ]
    except (OSError, IndexError):
        return 0
    return int(rollup.split()[0]) * 1.024e-3 + sum(tree_megabytes(int(child)) for child in children)


def run_client(command: list[str], folder: str, watches_memory: bool) -> Figures:
    """The CPU time of the whole process tree, and if asked its peak memory."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = 0.0
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        while watches_memory and process.poll() is None:
            megabytes = max(megabytes, tree_megabytes(process.pid))
            time.sleep(0.1)
        if process.wait() != 0:
            log.seek(0)
            raise RuntimeError(log.read().decode(errors="replace")[-3000:])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "cpu": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
        "megabytes": megabytes,
    }


@contextlib.contextmanager
def server(*command: object) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    words = [*map(str, command), "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health"):
                    break
                time.sleep(0.05)
            yield url
        finally:
            process.kill()


@dataclass
class Bench:
    programs: Path
    gguf: Path | None
    rounds: int

    def token_server(self, *options: object) -> contextlib.AbstractContextManager[str]:
        """On the first core that this may use."""
        return server("taskset", "-c", min(os.sched_getaffinity(0)), self.programs / "token-server", *options)

    def ours(
        self, url: str, own_core: bool = False, watches_memory: bool = False, **params: object
    ) -> Figures:
        """Each metric's median, and client.lag.p99 and ttft.p99."""
        nightbench = [str(self.programs / "nightbench")]
        pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if own_core else []
        with tempfile.TemporaryDirectory() as folder:
            sweep = {"params": {"engine": "server", "url": url} | params, "trials": 1, "reruns": 0}
            Path(folder, "s.yaml").write_text(json.dumps(sweep))
            figures = run_client(
                [*pinned, *nightbench, "run", "s.yaml", "--db", "r.db"], folder, watches_memory
            )
            query = [
                "query",
                "--results",
                "--metric",
                "client.lag.p99",
                "--metric",
                "ttft.p99",
                "--format",
                "json",
            ]
            (result,) = json.loads(subprocess.check_output([*nightbench, *query, "--db", "r.db"], cwd=folder))
        metrics: Figures = result["metrics"]
        return figures | metrics


def aiperf(url: str, watches_memory: bool = False, **options: object) -> dict[str, Any]:
    command = [
        "aiperf",
        "profile",
        "--model",
        "counting",
        "--url",
        url,
        "--tokenizer",
        TOKENIZER,
        "--streaming",
    ]
    command += ["--no-gpu-telemetry", "--no-server-metrics", "--ui-type", "none", "--artifact-dir", "out"]
    command += [
        "--use-server-token-count",
        "--extra-inputs",
        "ignore_eos:true",
        "--extra-inputs",
        "temperature:0",
    ]
    for name, value in options.items():
        command += [f"--{name.replace('_', '-')}", str(value)]
    with tempfile.TemporaryDirectory() as folder:
        figures = run_client(command, folder, watches_memory)
        exported: dict[str, Any] = json.loads(Path(folder, "out/profile_export_aiperf.json").read_text())
    assert not exported.get("error_summary"), exported["error_summary"]
    return figures | exported


def measure_timings(bench: Bench) -> None:
    truth = {"ttft": 200, "itl": 20, "tpot": 20, "e2el": 500}
    with bench.token_server("--ttft", 200, "--itl", 20) as url:
        runs = [bench.ours(url, request_rate=50, new_tokens=16, api="chat") for _ in range(bench.rounds)]
    for metric, milliseconds in truth.items():
        errors = [abs(1000 * run[metric] - milliseconds) for run in runs]
        at_most(f"the error of `{metric}`, of {milliseconds} ms", errors, " ms", max(1, 0.02 * milliseconds))


def measure_capacity(bench: Bench) -> None:
    # With evenly spaced arrivals nothing waits below the capacity, so that is the highest rate for any SLO.
    with bench.token_server("--ttft", 40, "--slots", 4) as url:
        for arrivals, slo in ("constant", "ttft <= 50ms"), ("poisson", "ttft <= 10s"):
            load = {"request_rate": "max", "arrivals": arrivals, "slo": slo, "new_tokens": 2, "requests": 200}
            errors = [
                abs(bench.ours(url, False, False, **load)["max_request_rate"] - 100)
                for _ in range(bench.rounds)
            ]
            at_most(
                f"the error of `max_request_rate` at a capacity of 100, {arrivals}, `{slo}`", errors, "%", 10
            )


def measure_streams(bench: Bench) -> None:
    with bench.token_server("--ttft", 2000, "--itl", 250) as url:
        runs = [
            bench.ours(url, concurrency=5000, requests=5000, new_tokens=16, warmup=0)
            for _ in range(bench.rounds)
        ]
    # All were open at once if the last got its first token before the first could have ended.
    assert all(run["ttft.p99"] < 5.7 and run["error_rate"] == 0 for run in runs), runs
    at_most(
        "the generator's peak memory with 5,000 open streams",
        [run["client.max_ram"] / 1e6 for run in runs],
        " MB",
        200,
    )


def measure_lag(bench: Bench) -> None:
    with bench.token_server() as url:
        runs = [bench.ours(url, own_core=True, request_rate=1000) for _ in range(bench.rounds)]
    at_most(
        "`client.lag.p99` at 1,000 requests a second",
        [1000 * run["client.lag.p99"] for run in runs],
        " ms",
        1,
    )
    report(
        "`ttft.p99` in those runs, which has the round trip too",
        [1000 * run["ttft.p99"] for run in runs],
        " ms",
    )


def measure_chunks(bench: Bench) -> None:
    """The CPU time of a short run is taken off that of a long one, so that starting up does not count."""
    chunks, clients, few = 256, 16, 32

    def rate(requests: int, short: Figures, long: Figures) -> Figures:
        return {
            "rate": chunks * (requests - few) / (long["cpu"] - short["cpu"]),
            "megabytes": long["megabytes"],
        }

    with bench.token_server() as url:

        def ours(requests: int) -> Figures:
            return bench.ours(
                url,
                watches_memory=True,
                api="chat",
                concurrency=clients,
                requests=requests,
                new_tokens=chunks,
                warmup=0,
            )

        def theirs(requests: int) -> Figures:
            return aiperf(
                url,
                True,
                endpoint_type="chat",
                concurrency=clients,
                request_count=requests,
                isl=128,
                osl=chunks,
            )

        runs = interleaved(
            bench.rounds,
            {
                "nightbench": lambda: rate(2000, ours(few), ours(2000)),
                "AIPerf": lambda: rate(2000, theirs(few), theirs(2000)),
            },
        )
    rates, sizes = (
        {name: [run[key] for run in own] for name, own in runs.items()} for key in ("rate", "megabytes")
    )
    for name in runs:
        report(f"chunks for a second of CPU: {name}", rates[name], "")
        report(f"peak memory of all its processes: {name}", sizes[name], " MB")
    at_least(
        "chunks for a second of CPU, against AIPerf", ratios(rates["nightbench"], rates["AIPerf"]), "x", 10
    )
    at_most("memory, against AIPerf", ratios(sizes["nightbench"], sizes["AIPerf"]), "x", 0.2)


def over_servers_own(log: Path, requests: int, medians: Figures) -> Figures:
    """A client's medians, over those of llama-server's own times for the same requests."""
    text = log.read_text(errors="replace")

    def times(label: str) -> list[float]:
        return [float(found) / 1000 for found in re.findall(rf"{label} time = +([\d.]+) ms", text)][
            -requests:
        ]

    gaps = [seconds / (REPLY - 1) for seconds in times("  eval")]
    own = {"ttft": times("prompt eval"), "tpot": gaps, "e2el": times("total")}
    return {metric: medians[metric] / statistics.median(values) for metric, values in own.items()}


def measure_agreement(bench: Bench) -> None:
    """The server's speed drifts by far more than the clients differ, so each is held against its clock."""
    if bench.gguf is None:
        line("agreement with AIPerf", "not measured, with no --gguf")
        return
    names = {"ttft": "time_to_first_token", "tpot": "inter_token_latency", "e2el": "request_latency"}
    seeds = iter(range(1000))  # AIPerf would otherwise repeat its prompts, and the server has them cached
    # One thread leaves the clients a core.
    command = ["llama-server", "--model", bench.gguf, "--host", "127.0.0.1", "--threads", 1, "--parallel", 1]
    requests = 20
    with tempfile.NamedTemporaryFile() as log, server(*command, "--log-file", log.name) as url:

        def ours() -> Figures:
            medians = bench.ours(url, requests=requests, prompt_len=32, new_tokens=REPLY)
            return over_servers_own(Path(log.name), requests, medians)

        def theirs() -> Figures:
            exported = aiperf(
                url,
                endpoint_type="completions",
                concurrency=1,
                request_count=requests,
                warmup_request_count=2,
                isl=32,
                osl=REPLY,
                random_seed=next(seeds),
                connection_reuse_strategy="never",  # it fails on one that llama-server has closed
            )
            medians = {metric: exported[name]["p50"] / 1000 for metric, name in names.items()}
            return over_servers_own(Path(log.name), requests, medians)

        runs = interleaved(bench.rounds, {"nightbench": ours, "AIPerf": theirs})
    for metric in names:
        shares = {name: [run[metric] for run in own] for name, own in runs.items()}
        for name, values in shares.items():
            report(f"median `{metric}`, against llama-server's own: {name}", values, "x")
        report("the first against the second", ratios(shares["nightbench"], shares["AIPerf"]), "x")


ROWS = {
    "timings": measure_timings,
    "capacity": measure_capacity,
    "streams": measure_streams,
    "lag": measure_lag,
    "chunks": measure_chunks,
    "agreement": measure_agreement,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="ops/benchmarks/serving", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--programs", type=Path, default=Path("build/bin"))
    parser.add_argument("--gguf", type=Path, help="of SmolLM2-135M-Instruct")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is called {', '.join(sorted(unknown))}")
    bench = Bench(arguments.programs.resolve(), arguments.gguf, arguments.rounds)
    print("| | median (range) | target | |\n|---|---|---|---|", flush=True)
    for name in arguments.rows or ROWS:
        ROWS[name](bench)


if __name__ == "__main__":
    main()
