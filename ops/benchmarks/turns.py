"""What the CPU engine's benchmarks share: their cases, and programs that take turns."""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

THREADS = 2
SPARE_POSITIONS = 1024
FLOATS = ["fp32", "fp16", "bf16"]
QUANTIZED = ["int8", "int4"]


def each(precisions: list[str], target: float) -> dict[str, float]:
    return dict.fromkeys(precisions, target)


@dataclass
class Case:
    batch: int
    prompt: int
    steps: int
    # The targets against a peer and against the limit, by precision. A case runs where it has one.
    ratios: dict[str, float]
    shares: dict[str, float]

    @property
    def resumes(self) -> bool:
        """Whether the prompt is too long to feed in each round."""
        return self.prompt > 256

    def request(self, precision: str) -> dict[str, Any]:
        """For nightbench-roofline-cpu. All else is at its default."""
        params = {"batch": self.batch, "prompt_len": self.prompt, "new_tokens": self.steps + 1}
        if self.resumes:
            params["max_sequence_len"] = self.prompt + SPARE_POSITIONS
        return {"params": params | {"precision": precision, "threads": THREADS}, "resumes": self.resumes}

    @property
    def phase(self) -> str:
        return "decode" if self.steps else "prefill"


CASES = {
    "decode": Case(1, 16, 32, each(FLOATS + QUANTIZED, 1.1), each(FLOATS, 0.9) | each(QUANTIZED, 0.85)),
    "batch-8": Case(8, 16, 32, each(["fp16", "int8"], 1.1), {}),
    "prefill": Case(1, 256, 0, each(FLOATS + QUANTIZED, 1.1), each(FLOATS, 0.8)),
    "context-2048": Case(1, 2048, 16, each(["fp16", "int4"], 1.1), each(FLOATS + QUANTIZED, 0.85)),
    "context-8192": Case(1, 8192, 16, each(["fp16", "int4"], 1.1), each(["fp16", *QUANTIZED], 0.85)),
}


class Server:
    """A program that answers a line of JSON with another. It is stopped in between, so no thread of it
    spins."""

    def __init__(self, *command: str | Path) -> None:
        # A peer gets huge pages from this variable. nightbench's programs run as users have them.
        ours = Path(command[0]).name.startswith("nightbench")
        variables = {
            name: value for name, value in os.environ.items() if not ours or name != "GLIBC_TUNABLES"
        }
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables
        )

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *error: Any) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.__exit__(*error)

    def answer(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline() or sys.exit(f"{self.process.args!r} has ended")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def ask(self, request: Any = None) -> Any:
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.answer()


def take_turns(runs: dict[str, Callable[[], Any]], rounds: int) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {name: [] for name in runs}
    for index in range(rounds):
        for name in reversed(runs) if index % 2 else runs:
            time.sleep(0.03)  # for this process's own threads to stop spinning
            found[name].append(runs[name]())
    return found


def fastest(runs: list[Callable[[], float]], turns: int) -> int:
    """Short turns, since settings are often closer to each other than one second is to the next. One that is
    behind after three turns, or far behind earlier, leaves the race."""
    speeds: list[list[float]] = [[] for _ in runs]
    racing = list(range(len(runs)))
    for turn in range(turns):
        if len(racing) == 1:
            break
        for index in racing:
            speeds[index].append(runs[index]())
        racing.sort(key=lambda index: -statistics.median(speeds[index]))
        floor = statistics.median(speeds[racing[0]]) * (0.5 if turn < 2 else 0.9)
        racing = [index for index in racing if statistics.median(speeds[index]) >= floor]
    return racing[0]


def figure(values: list[float], form: str, target: float | None = None) -> str:
    median = statistics.median(values)
    text = f"{form.format(median)} ({form.format(min(values))} to {form.format(max(values))})"
    if target is None:
        return text
    return f"{text}, {'meets' if median >= target else 'MISSES'} {form.format(target)}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|", flush=True)
