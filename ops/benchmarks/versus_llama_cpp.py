"""The CPU engine's speed against llama.cpp and the hardware's limits, on the same weights.

In a round the engine runs between the two, which change sides from one round to the next. A figure is
the median of the rounds' ratios. llama.cpp's setting, and the way in which the limit reads memory, are those
with the best median.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import llama_cpp_peer

THREADS = 2
FLOATS = ["fp32", "fp16", "bf16"]
QUANTIZED = ["int8", "int4"]


@dataclass
class Case:
    batch: int
    prompt: int
    steps: int
    # The targets, by precision. A case runs where it has one.
    ratios: dict[str, float]
    shares: dict[str, float]


def each(precisions: list[str], target: float) -> dict[str, float]:
    return dict.fromkeys(precisions, target)


CASES = {
    "decode": Case(1, 16, 64, each(FLOATS, 1.15) | {"fp32": 1.1} | each(QUANTIZED, 1.3), each(FLOATS, 0.88)),
    "batch-8": Case(8, 16, 64, each(["fp16", "int8"], 1.4), {}),
    "prefill": Case(1, 256, 0, each(FLOATS, 1) | each(QUANTIZED, 1.2), each(FLOATS, 0.78)),
    "context-2048": Case(1, 2048, 64, {}, each(FLOATS + QUANTIZED, 0.8)),
}


class Server:
    """A program that answers a line of JSON with another."""

    def __init__(self, *command: str | Path) -> None:
        plain = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=plain
        )

    def answer(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.process.args!r} has stopped"))

    def ask(self, request: Any = None) -> Any:
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.answer()


class Peer:
    """llama.cpp on one case, at one setting."""

    def __init__(self, model: llama_cpp_peer.Model, case: Case, setting: dict[str, bool]) -> None:
        self.case, self.setting = case, setting
        length = case.prompt + case.steps
        self.context = llama_cpp_peer.Context(
            model, THREADS, case.batch, length, setting["flash"], setting["unified"]
        )
        tokens = random.Random(0).choices(range(model.vocabulary), k=length)
        self.prompt, self.steps = [tokens[: case.prompt]], [[token] for token in tokens[case.prompt :]]
        self.context.feed(self.prompt + self.steps[:2], 0)

    def speed(self, most_steps: int | None = None) -> float:
        position, steps = (self.case.prompt, self.steps[:most_steps]) if self.steps else (0, self.prompt)
        if not self.context.forget_from(position):
            self.context.feed(self.prompt, 0)
        return self.case.batch * sum(map(len, steps)) / self.context.feed(steps, position)


def best_column(rounds: list[list[float]]) -> int:
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    return medians.index(max(medians))


def best_peer(models: dict[str, llama_cpp_peer.Model], case: Case, rounds: int) -> Peer:
    speeds: dict[Peer, list[float]] = {
        Peer(models[weights], case, {weights: True, "flash": flash, "unified": unified}): []
        for weights, flash, unified in itertools.product(models, [False, True], {False, case.batch > 1})
    }
    # Short turns, since the settings are often closer to each other than one second is to the next. One that
    # is far behind leaves the race.
    racing = list(speeds)
    for turn in range(max(rounds, case.steps // 4)):
        for peer in racing:
            speeds[peer].append(peer.speed(2))
        racing.sort(key=lambda peer: -statistics.median(speeds[peer]))
        floor = statistics.median(speeds[racing[0]]) * (0.7 if turn < 2 else 0.85)
        racing = [peer for peer in racing if statistics.median(speeds[peer]) >= floor]
        if len(racing) == 1:
            break
    for peer in speeds.keys() - racing[:1]:
        peer.context.close()
    return racing[0]


def figure(values: list[float], form: str, target: float | None = None) -> str:
    median = statistics.median(values)
    text = f"{form.format(median)} ({form.format(min(values))} to {form.format(max(values))})"
    if target is None:
        return text
    return f"{text}, {'meets' if median >= target else 'MISSES'} {form.format(target)}"


def take_turns(runs: dict[str, Callable[[], Any]], rounds: int) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {name: [] for name in runs}
    for index in range(rounds):
        for name in reversed(runs) if index % 2 else runs:
            time.sleep(0.03)  # for the last one's threads to stop spinning
            found[name].append(runs[name]())
    return found


@dataclass
class Benchmark:
    engine: Server
    probe: Server
    options: argparse.Namespace

    def row(self, case: Case, precision: str, models: dict[str, llama_cpp_peer.Model]) -> list[str]:
        params: dict[str, Any] = {
            "batch": case.batch,
            "prompt_len": case.prompt,
            "new_tokens": case.steps + 1,
        }
        params |= {"precision": precision, "threads": THREADS, "compile": not self.options.uncompiled}
        runs: dict[str, Callable[[], Any]] = {"ours": lambda: self.engine.ask(params)}
        peer = best_peer(models, case, self.options.rounds) if precision in case.ratios else None
        if peer:
            runs = {"theirs": peer.speed} | runs
        self.engine.ask(params)
        found = take_turns(runs | {"limits": self.probe.ask}, self.options.rounds)

        phase, work, unit = (
            ("decode", "bytes", "GB/s") if case.steps else ("prefill", "operations", "GFLOP/s")
        )
        ours = [speeds[f"{phase}_tokens"] for speeds in found["ours"]]
        way = best_column([reading[work] for reading in found["limits"]])
        limits = [reading[work][way] for reading in found["limits"]]
        shares = [
            speeds[f"{phase}_{work}"] / limit for speeds, limit in zip(found["ours"], limits, strict=True)
        ]
        cells = [
            f"{statistics.median(ours):.1f}",
            f"{figure([limit / 1e9 for limit in limits], '{:.0f}')} {unit}",
            figure(shares, "{:.0%}", case.shares.get(precision)),
        ]
        if not peer:
            return [*cells, "", "", ""]
        peer.context.close()
        return [
            *cells,
            f"{statistics.median(found['theirs']):.1f}",
            ", ".join(name for name, chosen in peer.setting.items() if chosen),
            figure(
                [a / b for a, b in zip(ours, found["theirs"], strict=True)], "{:.2f}x", case.ratios[precision]
            ),
        ]

    def print_rows(self, checkpoint: Path, precision: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "model.gguf")
            llama_cpp_peer.write_gguf(checkpoint, precision, file)
            # Only quantized weights have a repacked form.
            forms = ["mapped", "copied", "repacked"] if precision in QUANTIZED else ["mapped", "copied"]
            models = {weights: llama_cpp_peer.Model(file, weights) for weights in forms}
            for name in self.options.cases:
                case = replace(CASES[name], steps=min(CASES[name].steps, self.options.steps))
                if precision in case.ratios | case.shares:
                    print(
                        "|",
                        " | ".join([name, precision, *self.row(case, precision, models)]),
                        "|",
                        flush=True,
                    )
            for model in models.values():
                model.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built programs")
    parser.add_argument("preset")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--steps", type=int, default=64, help="of decoding, at most 64")
    parser.add_argument("--precisions", nargs="+", choices=FLOATS + QUANTIZED, default=FLOATS + QUANTIZED)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--uncompiled", action="store_true", help="run the engine with compile: false")
    options = parser.parse_args()
    if min(options.rounds, options.steps) < 1:
        parser.error("--rounds and --steps must be at least 1")
    print(llama_cpp_peer.describe_build())
    engine = Server(options.programs / "nightbench-roofline-cpu", options.preset, "fp32", "serve")
    probe = Server(options.programs / "nightbench-cpu-probe", str(THREADS))
    with engine.process, probe.process:
        greeting = engine.answer()
        print(
            f"{options.preset}, {THREADS} threads, {greeting['instruction_set']}, {options.rounds} rounds\n"
        )
        print("| case | precision | tokens/s | limit | share | llama.cpp | its setting | ratio |")
        print("|---" * 8 + "|", flush=True)
        for precision in options.precisions:
            Benchmark(engine, probe, options).print_rows(Path(greeting["folder"]), precision)
    print()


if __name__ == "__main__":
    main()
