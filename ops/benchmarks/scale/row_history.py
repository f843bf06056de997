"""The same questions of 100,000 and of 1,000,000 results. stored_history.cpp says what those are."""

import hashlib
import json
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from bench import Bench, run, running, wait_until
from figures import at_most, interleaved, line, ratios, report, spread

WATCHED = hashlib.sha256(b"watched").hexdigest()[:12]
COMMIT = hashlib.sha256(b"watched-4").hexdigest()[:10]
QUESTIONS = [
    ["audit", WATCHED],
    ["history", f"checkpoint = {WATCHED} and batch = 2"],
    ["status"],
    ["query", "sweep = watched-4"],
    ["query", f"commit = {COMMIT} and batch = 2"],
    ["query", "prompt_len = 777 and batch = 2"],
    ["query", "decode.throughput > 500"],
    ["query", "status != ok"],
]
# Nothing narrows it but the two values together.
UNINDEXED = ["query", "compile = true and dynamic = false"]
PAGES = [
    "/",
    "/sweeps/watched-4",
    "/fleet",
    "/history",
    "/checkpoints",
    f"/checkpoints/{WATCHED}",
    "/explore",
    "/explore?filter=status!=ok",
    "/metrics",
]


def databases(bench: Bench) -> dict[str, Path]:
    return {
        name: bench.kept / f"history-{bench.sized(size)}.db"
        for name, size in (("small", 10**5), ("large", 10**6))
    }


def fill(bench: Bench, patience: float = 1e9) -> None:
    """Makes the databases, or goes on with them."""
    example = bench.kept / "record.json"
    if not example.exists():
        example.write_text(json.dumps(bench.record_of({"model": "random:tiny"})))
    for file in databases(bench).values():
        run(bench.loads, "history", file, example, file.stem.removeprefix("history-"), patience)


def answer_size(output: str) -> int:
    rows = json.loads(output)
    return sum(row.get("result_count", 1) for row in rows)


def times_of(bench: Bench, question: list[str], rounds: int) -> tuple[str, list[float]]:
    asks = {
        name: partial(run, bench.nightbench, *question, "--db", file, "--format", "json")
        for name, file in databases(bench).items()
    }
    # This also brings what they read into the page cache.
    sizes = {answer_size(ask().output) for ask in asks.values()}
    assert len(sizes) == 1 and 0 not in sizes, f"the answers to {question} have {sizes} rows"
    times = {name: [cost.seconds for cost in costs] for name, costs in interleaved(rounds, asks).items()}
    title = f"`{' '.join(question)}`, {1000 * statistics.median(times['large']):.0f} ms"
    return title, ratios(times["large"], times["small"])


def measure(bench: Bench) -> None:
    fill(bench)
    line(f"{bench.sized(10**6):,} results against {bench.sized(10**5):,}:", "")
    for question in QUESTIONS:
        at_most(*times_of(bench, question, 3 * bench.rounds), "x", 2)
    report(*times_of(bench, UNINDEXED, bench.rounds), "x")


def seconds_to_load(url: str) -> float:
    opener = build_opener(ProxyHandler({}))
    start = time.perf_counter()
    with opener.open(url) as answer:
        answer.read()
    return time.perf_counter() - start


def start_dashboard(bench: Bench, file: Path, log: Path, stack: ExitStack) -> str:
    stack.enter_context(running(log, bench.nightbench, "serve", "--no-token", "--port", 0, "--db", file))
    wait_until(lambda: "Ctrl-C" in log.read_text())
    return log.read_text().splitlines()[0].split()[-1].removesuffix("/")


def measure_pages(bench: Bench) -> None:
    fill(bench)
    with bench.folder() as folder, ExitStack() as stack:
        sites = {
            name: start_dashboard(bench, file, folder / name, stack)
            for name, file in databases(bench).items()
        }
        for page in PAGES:
            loads = {name: partial(seconds_to_load, site + page) for name, site in sites.items()}
            interleaved(1, loads)  # into the page cache
            times = interleaved(3 * bench.rounds, loads)
            title = f"the page `{page}`, {1000 * statistics.median(times['large']):.0f} ms"
            report(title, ratios(times["large"], times["small"]), "x")


def measure_export(bench: Bench) -> None:
    """Memory does not drift as time does, and a million results take a while, so this has one round."""
    fill(bench)

    def peak(layout: str, file: Path) -> float:
        with bench.folder() as folder:
            return bench.peak_of(folder, "export", "--as", layout, "--db", file, "-o", "/dev/null")

    for layout in ("jsonl", "csv"):
        exports: dict[str, Callable[[], float]] = {
            name: partial(peak, layout, file) for name, file in databases(bench).items()
        }
        peaks = interleaved(1, exports)
        title = f"peak memory of `export --as {layout}`, {spread(peaks['large'], ' MB')}"
        at_most(title, ratios(peaks["large"], peaks["small"]), "x", 1.1)
