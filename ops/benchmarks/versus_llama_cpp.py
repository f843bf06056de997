"""The CPU engine's speed against llama.cpp and the hardware's limits, on the same weights.

In a round the engine runs between the two, which change sides from one round to the next. A figure is
the median of the rounds' ratios. llama.cpp's setting, and the way in which the limit reads memory, are those
with the best median.
"""

import argparse
import itertools
import random
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp_peer
from llama_cpp_peer import Setting
from turns import (
    CASES,
    FLOATS,
    QUANTIZED,
    THREADS,
    Case,
    Server,
    fastest,
    figure,
    print_header,
    print_row,
    take_turns,
)


class Peer:
    """llama.cpp on one case, at one setting."""

    def __init__(
        self, models: dict[str, llama_cpp_peer.Model], case: Case, weights: str, setting: Setting
    ) -> None:
        if case.resumes:
            # It attends to a multiple of 256 positions, so just past one it would do more work than we do.
            case = replace(case, prompt=case.prompt - 64)
        self.case, self.weights, self.setting = case, weights, setting
        length = case.prompt + case.steps
        self.context = llama_cpp_peer.Context(models[weights], THREADS, case.batch, length, setting)
        tokens = random.Random(0).choices(range(models[weights].vocabulary), k=length)
        self.prompt, self.steps = [tokens[: case.prompt]], [[token] for token in tokens[case.prompt :]]
        if case.resumes:
            self.context.fill_with_copies(tokens[:64], case.prompt)
            self.context.feed(self.steps[:2], case.prompt)
        else:
            self.context.feed(self.prompt + self.steps[:2], 0)

    def speed(self, most_steps: int | None = None) -> float:
        position, steps = (self.case.prompt, self.steps[:most_steps]) if self.steps else (0, self.prompt)
        if not self.context.forget_from(position):
            self.context.feed(self.prompt, 0)
        return self.case.batch * sum(map(len, steps)) / self.context.feed(steps, position)


def best_column(rounds: list[list[float]]) -> int:
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    return medians.index(max(medians))


def winner(peers: list[Peer], turns: int) -> Peer:
    best = peers[fastest([partial(peer.speed, 2) for peer in peers], turns)]
    for peer in peers:
        if peer is not best:
            peer.context.close()
    return best


def best_peer(models: dict[str, llama_cpp_peer.Model], case: Case) -> Peer:
    """First the form of the weights and of attention, and then the cache's type and the size of a step."""
    turns = 8 if case.steps else 3
    forms = list(models)[-1:] if case.resumes else list(models)
    first = itertools.product(forms, [False, True], {False, case.batch > 1})
    best = winner(
        [Peer(models, case, weights, Setting(flash, unified)) for weights, flash, unified in first], turns
    )
    others = [replace(best.setting, cache="F32"), replace(best.setting, cache="Q8_0", flash=True)]
    others += [replace(best.setting, n_ubatch=size) for size in (64, 128) if not case.steps]
    return winner([best, *(Peer(models, case, best.weights, setting) for setting in others)], turns)


def peer_models(checkpoint: Path, precision: str, file: Path) -> dict[str, llama_cpp_peer.Model]:
    llama_cpp_peer.write_gguf(checkpoint, precision, file)
    # Only quantized weights have a repacked form, and on AMX those in fp16.
    repacks = precision in QUANTIZED or (precision == "fp16" and "AMX" in llama_cpp_peer.describe_build())
    forms = ["mapped", "copied", "repacked"] if repacks else ["mapped", "copied"]
    return {weights: llama_cpp_peer.Model(file, weights) for weights in forms}


@dataclass
class Benchmark:
    engine: Server
    probe: Server
    options: argparse.Namespace

    def row(self, case: Case, precision: str, models: dict[str, llama_cpp_peer.Model]) -> list[str]:
        runs: dict[str, Callable[[], Any]] = {"ours": partial(self.engine.ask, case.request(precision))}
        peer = best_peer(models, case) if precision in case.ratios else None
        if peer:
            runs = {"theirs": peer.speed} | runs
        runs["ours"]()
        found = take_turns(runs | {"limits": self.probe.ask}, self.options.rounds)

        phase = case.phase
        work, unit = ("bytes", "GB/s") if case.steps else ("operations", "GFLOP/s")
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
        # So near the bandwidth, no engine can be much faster.
        target = None if case.steps and statistics.median(shares) >= 0.95 else case.ratios[precision]
        return [
            *cells,
            f"{statistics.median(found['theirs']):.1f}",
            f"{peer.weights}, {peer.setting}",
            figure([a / b for a, b in zip(ours, found["theirs"], strict=True)], "{:.2f}x", target),
        ]

    def print_rows(self, checkpoint: Path, precision: str) -> None:
        cases = {name: CASES[name] for name in self.options.cases}
        has_peer = any(precision in case.ratios for case in cases.values())
        with tempfile.TemporaryDirectory() as scratch:
            models = peer_models(checkpoint, precision, Path(scratch, "model.gguf")) if has_peer else {}
            for name, case in cases.items():
                if precision in case.ratios | case.shares:
                    shortened = replace(case, steps=min(case.steps, self.options.steps))
                    print_row(name, precision, *self.row(shortened, precision, models))
            for model in models.values():
                model.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built programs")
    parser.add_argument("preset")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--steps", type=int, default=32, help="of decoding, at most 32")
    parser.add_argument("--precisions", nargs="+", choices=FLOATS + QUANTIZED, default=FLOATS + QUANTIZED)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    options = parser.parse_args()
    if min(options.rounds, options.steps) < 1:
        parser.error("--rounds and --steps must be at least 1")
    print(llama_cpp_peer.describe_build())
    engine = Server(options.programs / "nightbench-roofline-cpu", options.preset, "fp32", "serve")
    probe = Server(options.programs / "nightbench-cpu-probe", str(THREADS))
    with engine, probe:
        greeting = engine.answer()
        print(
            f"{options.preset}, {THREADS} threads, {greeting['instruction_set']}, {options.rounds} rounds\n"
        )
        print_header("case", "precision", "tokens/s", "limit", "share", "llama.cpp", "its setting", "ratio")
        for precision in options.precisions:
            Benchmark(engine, probe, options).print_rows(Path(greeting["folder"]), precision)
    print()


if __name__ == "__main__":
    main()
