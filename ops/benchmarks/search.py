"""How well a search finds the best point of the seeded problems in tests/search, beside Optuna and chance.

A run's regret is the share of the best feasible speed that its answer lacks. The peers spend their whole
budget on searching, and then get the fastest measured point that truly meets the bound.
"""

import argparse
import json
import os
import subprocess
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import optuna

BUDGETS = 50, 100, 300


def our_run(program: Path, problem: str, seed: int, budget: int, slots: int) -> Any:
    return json.loads(subprocess.check_output([program, "run", problem, *map(str, (seed, budget, slots))]))


def peer_regrets(program: Path, problem: str, seed: int, peer: str) -> list[float]:
    """At each of the budgets."""
    line, _, table = subprocess.check_output([program, "truth", problem, str(seed)]).partition(b"\n")
    facts = json.loads(line)
    truth = np.frombuffer(table).reshape(*(axis["size"] for axis in facts["axes"]), 2)
    noise = np.random.default_rng(seed)
    feasible: list[tuple[float, float]] = []  # by trial: the measured speed and the true one, or zeros

    def objective(trial: Any) -> float:
        speed, delay = truth[
            tuple(
                trial.suggest_int(str(i), 0, axis["size"] - 1)
                if axis["ordered"]
                else trial.suggest_categorical(str(i), range(axis["size"]))
                for i, axis in enumerate(facts["axes"])
            )
        ]
        seen_speed, seen_delay = np.array([speed, delay]) * np.exp(facts["noise"] * noise.normal(size=2))
        # As a broken constraint, a failure teaches TPE something. As a failed trial it would not.
        trial.set_user_attr("excess", float(seen_delay / facts["bound"] - 1) if speed else 1e9)
        feasible.append((seen_speed, speed) if delay <= facts["bound"] else (0, 0))
        return float(seen_speed)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    sampler = optuna.samplers.RandomSampler(seed)
    if peer == "tpe":
        sampler = optuna.samplers.TPESampler(
            seed=seed, multivariate=True, constraints_func=lambda trial: [trial.user_attrs["excess"]]
        )
    optuna.create_study(direction="maximize", sampler=sampler).optimize(objective, max(BUDGETS))
    return [float(1 - max(feasible[:budget])[1] / facts["best"]) for budget in BUDGETS]


def share(runs: list[Any], key: str) -> str:
    return f"{np.mean([run[key] for run in runs]):.1%}"


def print_quality(options: argparse.Namespace, problems: list[str], pool: ProcessPoolExecutor) -> None:
    print(
        "| problem | points | noise | within 5% | mean regret | covers | breaks the limit |\n"
        + "|---" * 7
        + "|"
    )
    every: list[Any] = []
    for problem in [*problems, "all"]:
        jobs = [] if problem == "all" else range(options.first_seed, options.first_seed + options.runs)
        started = [
            pool.submit(our_run, options.program, problem, seed, options.budget, options.slots)
            for seed in jobs
        ]
        runs = [run.result() for run in started] or every
        every = every + runs
        for run in runs:
            run["near"] = run["regret"] <= 0.05 and not run["breaks"]
        sizes = ["", ""] if problem == "all" else [f"{runs[0]['points']:,}", f"{runs[0]['noise']:.0%}"]
        print(
            "|",
            " | ".join(
                [problem, *sizes, *(share(runs, key) for key in ("near", "regret", "covers", "breaks"))]
            ),
            "|",
            flush=True,
        )


def print_peers(options: argparse.Namespace, problems: list[str], pool: ProcessPoolExecutor) -> None:
    print("| problem | jobs | nightbench | TPE | random | against TPE |\n" + "|---" * 6 + "|")
    seeds = range(options.first_seed, options.first_seed + options.runs)
    every = []
    for problem in problems:
        peers = [
            [pool.submit(peer_regrets, options.program, problem, seed, peer) for seed in seeds]
            for peer in ("tpe", "random")
        ]
        tpe, random = (np.mean([run.result() for run in runs], axis=0) for runs in peers)
        for index, budget in enumerate(BUDGETS):
            started = [
                pool.submit(our_run, options.program, problem, seed, budget, options.slots) for seed in seeds
            ]
            every += (runs := [run.result() for run in started])
            ours = np.mean([run["regret"] for run in runs])
            ratio = (
                f"{ours / tpe[index]:.2f}x{', MISSES 0.5x' if ours > tpe[index] / 2 else ''}"
                if tpe[index] > 0.01
                else ""
            )
            print(
                f"| {problem} | {budget} | {ours:.1%} | {tpe[index]:.1%} | {random[index]:.1%} | {ratio} |",
                flush=True,
            )
    print(
        f"\n{len(every)} answers: {share(every, 'covers')} cover, {share(every, 'breaks')} break the limit."
    )


def main() -> None:
    tables = {"quality": (print_quality, "tuning"), "peers": (print_peers, "held_out")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="nightbench-search-runs")
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=list(tables))
    parser.add_argument("--problems", nargs="+", help="in place of the table's own")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000, help="seeds below 1000 were used in tuning")
    parser.add_argument("--budget", type=int, default=300, help="for the first table")
    parser.add_argument("--slots", type=int, default=1, help="how many of our jobs run at once")
    options = parser.parse_args()
    problems = json.loads(subprocess.check_output([options.program, "list"]))
    print("Optuna", optuna.__version__, end="\n\n")
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        for table in options.tables:
            show, kind = tables[table]
            show(options, options.problems or problems[kind], pool)
            print()


if __name__ == "__main__":
    main()
