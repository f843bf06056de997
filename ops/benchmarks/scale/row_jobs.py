"""Jobs of `true` on 2 slots, each tool timed from its start to its exit. nightbench's
figure is that of `submit --wait`, to a coordinator and an agent that are joined by TCP.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bench import TRUE, Bench, Word, run, sweep_file
from figures import at_least, interleaved, line, ratios, report

TRIALS = 10


def hyperqueue_seconds(bench: Bench, jobs: int) -> float:
    # Its server listens on every address, so it gets a network of its own that has only loopback.
    alone = ["unshare", "--map-root-user", "--net", "--uts", "sh", "-c"]
    alone += ['ip link set lo up && hostname localhost && exec "$@"', "sh"]
    python = os.environ.get("HYPERQUEUE_PYTHON", sys.executable)
    with bench.folder() as folder:
        return float(
            run(*alone, python, Path(__file__).with_name("hyperqueue_jobs.py"), folder, jobs).output.split()[
                -1
            ]
        )


def measure(bench: Bench) -> None:
    jobs = bench.sized(300) * TRIALS
    numbers = "".join(f"{job}\n" for job in range(jobs))

    def ours(folder: Path, trials: int, command: str, *options: Word) -> float:
        sweep = sweep_file(
            folder, params=TRUE, matrix={"x": {"from": 1, "to": jobs // trials}}, trials=trials
        )
        seconds = run(bench.nightbench, command, sweep, *options).seconds
        assert bench.sql("SELECT count(*) FROM results WHERE status = 'ok'") == jobs
        return seconds

    def encrypted(trials: int) -> float:
        with (
            bench.folder() as folder,
            bench.coordinator(folder) as (_, token),
            bench.agent(folder, token, "--slots", 2),
        ):
            return ours(folder, trials, "submit", "--wait")

    def here() -> float:
        with bench.folder() as folder:
            return ours(folder, TRIALS, "run", "--slots", 2)

    def parallel() -> float:
        with bench.folder() as folder:
            return run(
                "parallel", "--will-cite", "-j2", "--joblog", folder / "log", "true", given=numbers
            ).seconds

    runs: dict[str, Callable[[], float]] = {
        "nightbench": lambda: encrypted(TRIALS),
        "nightbench, with one trial a point": lambda: encrypted(1),
        "GNU parallel": parallel,
        "`run`, with no encryption": here,
        "xargs -P2": lambda: run("xargs", "-P2", "-n1", "true", given=numbers).seconds,
    }
    try:
        hyperqueue_seconds(bench, 2)
        runs["HyperQueue"] = lambda: hyperqueue_seconds(bench, jobs)
    except (RuntimeError, OSError, subprocess.SubprocessError) as error:
        line("HyperQueue", f"does not run here: {str(error).strip().splitlines()[-1]}")
    times = interleaved(bench.rounds, runs)
    for name, seconds in times.items():
        report(f"jobs of `true` a second: {name}", [jobs / one for one in seconds], "")
    at_least(
        "against GNU parallel with a job log", ratios(times["GNU parallel"], times["nightbench"]), "x", 2
    )
    report("`run` against it", ratios(times["GNU parallel"], times["`run`, with no encryption"]), "x")
    at_least("share of `xargs -P2`", ratios(times["xargs -P2"], times["nightbench"], 100), "%", 50)
    once = ratios(times["xargs -P2"], times["nightbench, with one trial a point"], 100)
    at_least("the same, with one trial a point", once, "%", 50)
    if "HyperQueue" in times:
        report("against HyperQueue", ratios(times["HyperQueue"], times["nightbench"]), "x")
