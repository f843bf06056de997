"""One coordinator, and simulated agents that report as fast as it answers."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import TRUE, Bench, Word, peak_megabytes, run, sweep_file
from figures import at_least, at_most, interleaved, line, ratios, report

AGENTS = 1000
TRIALS = 10
# An agent takes two descriptors, and some systems allow a process no more than 20,000.
AGENTS_IN_PROCESS = 5000


@dataclass
class Served:
    rate: float  # results a second, from the first assignment to the last acknowledgement
    megabytes: float
    microseconds: float  # of the coordinator's CPU, a result
    stored_bytes: float  # a result
    expiries: int
    slowest_heartbeat: float


def one_sample_record(bench: Bench) -> dict[str, Any]:
    record = bench.record_of(TRUE)
    return record | {"metrics": {"wall.latency": record["metrics"]["wall.latency"]}}


def cpu_seconds_ever(pid: int) -> float:
    """Of all its threads, those that have ended too."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def simulator(*words: Word) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None and process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def wait_for_sweep(log: Path, simulators: list["subprocess.Popen[str]"]) -> None:
    with log.open() as lines:
        said = ""
        while "has finished" not in (said := said[-20:] + lines.read()):
            assert all(process.poll() is None for process in simulators)
            time.sleep(0.05)


def serve(
    bench: Bench, record: dict[str, Any], results: int, agents: int = AGENTS, lease: int = 30, slow: int = 0
) -> Served:
    """`slow` of the agents take three leases over each job."""
    points = max(1, results // TRIALS)
    results = points * TRIALS
    with bench.folder() as folder:
        example = folder / "record.json"
        example.write_text(json.dumps(record))
        with bench.coordinator(folder, "--lease", f"{lease}s") as (coordinator, token), ExitStack() as stack:
            simulators = []
            for first in range(0, agents, AGENTS_IN_PROCESS):
                counts = (min(AGENTS_IN_PROCESS, agents - first), slow if first == 0 else 0)
                process = simulator(bench.loads, "agents", token, example, *counts, 3 * lease)
                simulators.append(stack.enter_context(process))
            cpu_before = cpu_seconds_ever(coordinator)
            matrix = {"x": {"from": 1, "to": points}}
            run(bench.nightbench, "submit", sweep_file(folder, params=TRUE, matrix=matrix, trials=TRIALS))
            wait_for_sweep(folder / "coordinator.log", simulators)
            cpu = cpu_seconds_ever(coordinator) - cpu_before
            megabytes = peak_megabytes(coordinator)
            for one in simulators:
                one.send_signal(signal.SIGINT)
            seen = [json.loads(one.communicate()[0]) for one in simulators]
        assert bench.sql("SELECT count(*) FROM results WHERE status = 'ok'") == results
        assert sum(one["acknowledged"] for one in seen) >= results
        samples = sum(len(metric["values"]) for metric in record["metrics"].values())
        assert bench.sql("SELECT count(value) FROM samples") == results * samples
        expiries = sum(one["doubts"] for one in seen)
        expiries += bench.sql("SELECT count(*) FROM jobs WHERE attempt != 1")
        expiries += (folder / "coordinator.log").read_text().count(" left\n")
        stored = (folder / "results.db").stat().st_size / results
    # The processes share the steady clock. One that had no job has a start of 0.
    seconds = max(one["end"] for one in seen) - min(one["start"] for one in seen if one["start"])
    slowest = max(one["slowest_heartbeat"] for one in seen)
    return Served(results / seconds, megabytes, 1e6 * cpu / results, stored, expiries, slowest)


def measure(bench: Bench) -> None:
    small = one_sample_record(bench)
    usual = bench.record_of({"model": "random:tiny"})
    served: dict[str, list[Served]] = {"small": [], "usual": []}

    def rate_of(name: str, record: dict[str, Any], results: int) -> float:
        served[name].append(serve(bench, record, bench.sized(results)))
        return served[name][-1].rate

    rates = interleaved(
        bench.rounds,
        {
            "one": lambda: float(run(bench.loads, "round-trips", 1, 1).output),
            "small": lambda: rate_of("small", small, 50_000),
            "many": lambda: float(run(bench.loads, "round-trips", AGENTS, 1).output),
            "usual": lambda: rate_of("usual", usual, 10_000),
        },
    )
    samples = sum(len(metric["values"]) for metric in usual["metrics"].values())
    report("bare CURVE round trips a second, one after another", rates["one"], "")
    report("the same from 1,000 sockets at once", rates["many"], "")
    report("one-sample results a second from 1,000 agents", rates["small"], "")
    at_least(
        "as a share of round trips one after another", ratios(rates["small"], rates["one"], 100), "%", 25
    )
    report("as a share of round trips from 1,000 sockets", ratios(rates["small"], rates["many"], 100), "%")
    at_least(f"default-sized results a second, of {samples} samples", rates["usual"], "", 2500)
    report("as a share of round trips one after another", ratios(rates["usual"], rates["one"], 100), "%")
    for name, title in (("small", "one-sample"), ("usual", "default-sized")):
        report(f"the coordinator's CPU a {title} result", [one.microseconds for one in served[name]], " µs")
        report(
            f"the database's growth a {title} result", [one.stored_bytes / 1e3 for one in served[name]], " kB"
        )
        at_most(f"its peak memory, {title}", [one.megabytes for one in served[name]], " MB", 500)
    expiries = sum(one.expiries for runs in served.values() for one in runs)
    line("false lease expiries in those runs", str(expiries), "0", expiries == 0)


def measure_leases(bench: Bench) -> None:
    """Runs that are shorter than the default lease could not show one running out."""
    served = serve(bench, one_sample_record(bench), bench.sized(150_000), lease=5, slow=100)
    what = "false expiries of a 5 s lease under full load, with 100 of the agents on jobs of 15 s"
    line(what, str(served.expiries), "0", served.expiries == 0)
    report("results a second there, over a sweep three times as long", [served.rate], "")
    report("the slowest answer to a heartbeat there", [served.slowest_heartbeat], " s")


def measure_limits(bench: Bench) -> None:
    """One run, of a fleet ten times as large, and longer than a lease."""
    usual = bench.record_of({"model": "random:tiny"})
    served = serve(bench, usual, bench.sized(120_000), 10 * AGENTS)
    samples = sum(len(metric["values"]) for metric in usual["metrics"].values())
    what = f"default-sized results a second, of {samples} samples, from {10 * AGENTS:,} agents"
    at_least(what, [served.rate], "", 2500)
    at_most("the database's growth a result there", [served.stored_bytes / 1e3], " kB", 8)
    line("false lease expiries there", str(served.expiries), "0", served.expiries == 0)
    report("the slowest answer to a heartbeat there", [served.slowest_heartbeat], " s")
    report("the coordinator's CPU a result there", [served.microseconds], " µs")
    report("its peak memory", [served.megabytes], " MB")
