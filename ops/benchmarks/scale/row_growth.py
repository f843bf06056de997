"""Commands and pages that read all of a history, on 5,000 and on 50,000 results; and what they cost a fleet.

Each commit has ten trials of each of 50 points, and all results are of one checkpoint.
"""

import json
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from bench import Bench, Word, peak_megabytes, run, running, wait_until
from figures import at_most, interleaved, line, number, ratios
from row_history import WATCHED, seconds_to_load

POINTS = 50
TRIALS = 10
SIDES = ["sweep_name ~ even", "sweep_name ~ odd"]
READING = [
    ["query"],
    ["query", "--format", "json"],
    ["query", "--results", "--sort", "decode.throughput"],
    ["query", "--results", "--format", "csv"],
    ["query", "--best"],
    ["query", "--group-by", "machine"],
    ["query", "--pivot", "batch"],
    ["query", "--pareto", "decode.throughput", "prefill.throughput"],
    ["query", "decode.throughput > 50"],
    ["sql", "SELECT * FROM results", "--format", "json"],
    ["compare", *SIDES],
    ["history"],
    ["history", "--format", "json"],
    ["audit", WATCHED],
    ["audit", WATCHED, "--format", "json"],
    ["export", "--as", "jsonl"],
    ["export", "--as", "csv"],
    ["export", "--as", "steps-ms-json"],
    ["report"],
    ["verify"],
]
TIDYING = [
    ["tag", "trial > 0", "kept"],
    ["retract", "trial > 0", "--why", "a test"],
    ["purge", "trial > 0", "--yes"],
]
# The pages that sum up or audit refuse more than 10,000 results, so none is asked for all.
PAGES = [
    "/",
    "/history",
    "/explore?view=points",
    "/explore.csv",
    "/api/v1/results?limit=1000",
    "/api/v1/history",
    "/checkpoints",
]
TWO_SWEEPS = "/compare?base=sweep%3Deven-0&candidate=sweep%3Dodd-1"


@dataclass
class Use:
    seconds: float
    megabytes: float


def example_record(bench: Bench) -> Path:
    example = bench.kept / "record.json"
    if not example.exists():
        example.write_text(json.dumps(bench.record_of({"model": "random:tiny"})))
    return example


def database_of(bench: Bench, commits: int, points: int) -> Path:
    file = bench.kept / f"commits-{commits}-of-{points}.db"
    if not file.exists():
        unfinished = file.with_suffix(".new")
        unfinished.unlink(missing_ok=True)
        run(bench.loads, "commits", unfinished, example_record(bench), commits, points)
        shutil.rmtree(f"{unfinished}-state")
        unfinished.rename(file)
    return file


def databases(bench: Bench) -> dict[str, Path]:
    commits = max(2, bench.sized(5000 // (POINTS * TRIALS)))
    return {"small": database_of(bench, commits, POINTS), "large": database_of(bench, 10 * commits, POINTS)}


def use_of(bench: Bench, *words: Word) -> Use:
    """Its output is thrown away."""
    with NamedTemporaryFile("r") as peak:
        timed: list[Word] = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", bench.nightbench]
        seconds = run("sh", "-c", 'exec "$@" >/dev/null', "sh", *timed, *words).seconds
        return Use(seconds, int(peak.read()) * 1024 / 1e6)


def hold_against_target(bench: Bench, title: str, runs: Mapping[str, Callable[[], Use]]) -> None:
    uses = interleaved(bench.rounds, runs)
    for part, unit, target in (("megabytes", "MB", 2), ("seconds", "s", 12)):
        small, large = ([getattr(use, part) for use in uses[name]] for name in ("small", "large"))
        figures = f"{number(statistics.median(small))} to {number(statistics.median(large))} {unit}"
        at_most(f"{title}: {figures}", ratios(large, small), "x", target)


def hold_command(bench: Bench, words: list[str], files: Mapping[str, Path]) -> None:
    runs = {name: partial(use_of, bench, *words, "--db", file) for name, file in files.items()}
    hold_against_target(bench, f"`{' '.join(words)}`", runs)


def measure(bench: Bench) -> None:
    for words in READING:
        hold_command(bench, words, databases(bench))


def hold_bundles(bench: Bench, files: Mapping[str, Path]) -> None:
    with bench.folder() as folder:

        def write(name: str, file: Path) -> Use:
            return use_of(bench, "bundle", "trial > 0", "--db", file, "-o", folder / name)

        def check(name: str, _: Path) -> Use:
            return use_of(bench, "verify", folder / name)

        def take_in(name: str, _: Path) -> Use:
            with bench.folder():
                return use_of(bench, "import", folder / name)

        for title, step in (("`bundle`", write), ("`verify BUNDLE`", check), ("`import BUNDLE`", take_in)):
            runs = {name: partial(step, name, file) for name, file in files.items()}
            hold_against_target(bench, title, runs)


def measure_bundles(bench: Bench) -> None:
    hold_bundles(bench, databases(bench))


def measure_tidying(bench: Bench) -> None:
    def on_copy(words: list[str], file: Path) -> Use:
        with bench.folder() as folder:
            run(bench.nightbench, "backup", folder / "results.db", "--db", file)
            return use_of(bench, *words)

    for words in TIDYING:
        runs = {name: partial(on_copy, words, file) for name, file in databases(bench).items()}
        hold_against_target(bench, f"`{' '.join(words)}`", runs)


def measure_commits(bench: Bench) -> None:
    """One point, at 300 and at 3,000 commits."""
    files = {name: database_of(bench, bench.sized(n), 1) for name, n in (("small", 300), ("large", 3000))}
    for words in (["compare", *SIDES], ["history"]):
        hold_command(bench, words, files)


@contextmanager
def dashboard(bench: Bench, file: Path) -> Iterator[tuple[int, str]]:
    """Its process's number, and its address."""
    log = bench.kept / "dashboard.log"
    with running(log, bench.nightbench, "serve", "--no-token", "--port", 0, "--db", file) as pid:
        wait_until(lambda: "Ctrl-C" in log.read_text())
        yield pid, log.read_text().splitlines()[0].split()[-1].removesuffix("/")


def hold_pages(bench: Bench, pages: list[str], files: Mapping[str, Path]) -> None:
    def load(page: str, file: Path) -> Use:
        with dashboard(bench, file) as (pid, site):
            return Use(seconds_to_load(site + page), peak_megabytes(pid))

    for page in pages:
        runs = {name: partial(load, page, file) for name, file in files.items()}
        hold_against_target(bench, f"the page `{page}`", runs)


def measure_pages(bench: Bench) -> None:
    hold_pages(bench, [*PAGES, TWO_SWEEPS], databases(bench))


def measure_points(bench: Bench) -> None:
    """The same numbers of results, as two commits of 250 and of 2,500 points. The larger two sweeps are more
    than the page that compares takes."""
    files = {name: database_of(bench, 2, bench.sized(n)) for name, n in (("small", 250), ("large", 2500))}
    for words in READING:
        hold_command(bench, words, files)
    hold_bundles(bench, files)
    hold_pages(bench, PAGES, files)


def slowest_heartbeat(bench: Bench, folder: Path, token: str, meanwhile: Callable[[], object]) -> float:
    stop = folder / "stop"
    stop.unlink(missing_ok=True)
    words = [bench.loads, "heartbeats", token, example_record(bench), stop]
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True) as agent:
        try:
            assert agent.stdout is not None and agent.stdout.readline() == "ready\n"
            meanwhile()
        finally:
            stop.touch()
        return float(agent.stdout.read())


def llama_bench_row(threads: int, repeats: int) -> str:
    times = [10**9 + threads + repeat for repeat in range(repeats)]
    speeds = [512e9 / time for time in times]
    row = {"model_type": "toy", "n_prompt": 512, "n_gen": 0, "n_threads": threads}
    row |= {"avg_ns": sum(times) // repeats, "avg_ts": statistics.fmean(speeds)}
    return json.dumps(row | {"samples_ns": times, "samples_ts": speeds}) + "\n"


def write_files_to_import(bench: Bench, folder: Path) -> dict[str, Path]:
    size = bench.sized(60_000_000)
    own, foreign = folder / "own.jsonl", folder / "llama-bench.jsonl"
    run(bench.nightbench, "export", "--as", "jsonl", "--db", databases(bench)["large"], "-o", own)
    with own.open("r+b") as lines:
        lines.truncate(lines.read(size).rindex(b"\n") + 1)
    with foreign.open("w") as rows:
        while (written := rows.tell()) < size:
            rows.write(llama_bench_row(1 + written, 100))
    single = folder / "single.jsonl"
    single.write_text(llama_bench_row(2, bench.sized(499_000)))
    return {
        "our own jsonl": own,
        "llama-bench's JSON": foreign,
        "one result": single,
        "a database": databases(bench)["large"],
    }


def measure_heartbeats(bench: Bench) -> None:
    """The agent sends a heartbeat 10 ms after each answer. Each figure is the slowest of one run."""
    with bench.folder() as folder, ExitStack() as stack:
        files = write_files_to_import(bench, folder)
        _, token = stack.enter_context(bench.coordinator(folder))
        for title, file in files.items():
            uses: list[Use] = []

            def take_in(file: Path = file, uses: list[Use] = uses) -> None:
                uses.append(use_of(bench, "import", file))

            slowest = slowest_heartbeat(bench, folder, token, take_in)
            what = f"{file.stat().st_size / 1e6:.0f} MB of {title}"
            at_most(f"the slowest heartbeat during an import of {what}", [slowest], " s", 1)
            line("that import", f"{number(uses[0].seconds)} s, {number(uses[0].megabytes)} MB")
        _, site = stack.enter_context(dashboard(bench, folder / "results.db"))
        pages = [site + page for page in (*PAGES, TWO_SWEEPS)]
        slowest = slowest_heartbeat(bench, folder, token, lambda: list(map(seconds_to_load, pages)))
        at_most("the slowest heartbeat while the pages are made from those results", [slowest], " s", 1)
