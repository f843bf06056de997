"""Measures the orchestrator, and prints the table of docs/performance.md. It needs Linux."""

import argparse
import sys
from pathlib import Path

import row_agent
import row_fleet
import row_growth
import row_hashing
import row_history
import row_jobs
import row_sweep
from bench import Bench

ROWS = {
    "jobs": row_jobs.measure,
    "fleet": row_fleet.measure,
    "leases": row_fleet.measure_leases,
    "limits": row_fleet.measure_limits,
    "sweep": row_sweep.measure,
    "whole-sweep": row_sweep.measure_whole,
    "history": row_history.measure,
    "pages": row_history.measure_pages,
    "export": row_history.measure_export,
    "growth": row_growth.measure,
    "growth-bundles": row_growth.measure_bundles,
    "growth-pages": row_growth.measure_pages,
    "growth-tidying": row_growth.measure_tidying,
    "growth-points": row_growth.measure_points,
    "commits": row_growth.measure_commits,
    "heartbeats": row_growth.measure_heartbeats,
    "hashing": row_hashing.measure,
    "agent": row_agent.measure,
    "engine": row_agent.measure_engine,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="ops/benchmarks/orchestrator", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--programs", type=Path, default=Path("build/bin"))
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path("/var/tmp/nightbench-scale"),
        help="on a real disk with 15 GB free, and in no git checkout; the filled databases stay there",
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="of every size, for a quick look")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is called {', '.join(sorted(unknown))}")
    if sys.platform != "linux":
        parser.error("it reads /proc, so it needs Linux")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.programs.resolve(), arguments.folder.resolve(), arguments.rounds, arguments.scale)
    print("| | median (range) | target | |\n|---|---|---|---|", flush=True)
    for name in arguments.rows or ROWS:
        ROWS[name](bench)


if __name__ == "__main__":
    main()
