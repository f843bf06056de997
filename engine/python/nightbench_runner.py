"""Measures a model that any Python framework has loaded.

A framework supplies a Session. The trial's rules are not here: `nightbench-engine conduct` decides what to
run, by the code that also measures the native engine, and this module makes the calls that it asks for.
"""

import json
import math
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from nightbench_events import Refusal, emit, first_line, is_out_of_memory


class ConductorGone(Exception):
    """It has ended in the middle of a call, and has said why."""


class Session(Protocol):
    """A loaded model and its cache. Only generate is timed."""

    vocabulary: int

    def set_prompt(self, prompt: list[list[int]]) -> None:
        """Puts the tokens, [batch][prompt_len], on the device."""

    def synchronize(self) -> None:
        """Returns once the device has finished."""

    def generate(self, steps: int, on_token: Callable[[], None]) -> None:
        """From an empty cache, feeds the prompt and decodes greedily, in the framework's own way.

        It calls `on_token` as soon as the device has finished each step's tokens.
        """

    def end_generation(self, token_times: list[float]) -> tuple[list[list[int]], bool]:
        """The tokens of that generation, [step][sequence], and whether the last logits are all finite."""

    def after_timing(self) -> None:
        """Emits what else the framework can tell, such as its memory, and makes its own checks."""

    def logits_after(self, tokens: list[int], prefill: int) -> list[float]:
        """Of one sequence, fed `prefill` tokens at once and the rest one by one; or [] if it cannot."""

    def follow(self, prompt: list[list[int]], steps: int, choose: Callable[[bytes], list[int]]) -> None:
        """Generates the tokens that `choose` returns for each step's fp32 logits, until it has none."""


def is_scoring() -> bool:
    """Whether the job scores quality, and times nothing."""
    return sys.argv[1:] == ["score"]


def generate(session: Session, steps: int) -> dict[str, object]:
    times: list[float] = []
    session.synchronize()
    start = time.perf_counter()
    session.generate(steps, lambda: times.append(time.perf_counter() - start))
    tokens, finite = session.end_generation(times)
    return {"token_times": times, "tokens": [token for step in tokens for token in step], "finite": finite}


def measure(session: Session, job: dict[str, Any]) -> None:
    def rows_of(tokens: list[int], batch: int) -> list[list[int]]:
        length = len(tokens) // batch
        return [tokens[row * length : (row + 1) * length] for row in range(batch)]

    def follow(tokens: list[int], batch: int, steps: int, file: str) -> None:
        def choose(logits: bytes) -> list[int]:
            assert conductor.stdout
            Path(file).write_bytes(logits)
            print("true", file=conductor.stdin, flush=True)
            line = conductor.stdout.readline()
            if not line:
                raise ConductorGone
            chosen: list[int] = json.loads(line)[1]
            return chosen

        session.follow(rows_of(tokens, batch), steps, choose)

    def logits_after(tokens: list[int], prefill: int) -> list[float | None]:
        return [logit if math.isfinite(logit) else None for logit in session.logits_after(tokens, prefill)]

    calls: dict[str, Callable[..., object]] = {
        "set_prompt": lambda tokens, batch: session.set_prompt(rows_of(tokens, batch)),
        "follow": follow,
        "generate": lambda steps: generate(session, steps),
        "after_timing": session.after_timing,
        "logits_after": logits_after,
    }
    task = "conduct_scoring" if is_scoring() else "conduct"
    command = [str(Path(__file__).parent.parent / "nightbench-engine"), task]
    # The sweep's variables are for the framework, and one such as LD_PRELOAD could break the conductor.
    variables = {name: value for name, value in os.environ.items() if f"env.{name}" not in job["params"]}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=variables) as conductor:
        assert conductor.stdin and conductor.stdout
        try:
            start = {"job": job, "vocabulary": session.vocabulary}
            print(json.dumps(start), file=conductor.stdin, flush=True)
            for line in conductor.stdout:
                name, arguments = json.loads(line)
                print(json.dumps(calls[name](*arguments)), file=conductor.stdin, flush=True)
        except ConductorGone:
            pass
        except BaseException:
            # Closing its input would not end it, if the framework has forked a worker that holds the pipe.
            conductor.kill()
            raise
    # It exits with 1 after it has reported a status of its own.
    if conductor.returncode not in (0, 1):
        raise Refusal("failed", f"nightbench-engine conduct ended with {conductor.returncode}")


def serve(run: Callable[[dict[str, Any]], None]) -> None:
    """Gives `run` the job on standard input, and turns whatever it raises into the job's status."""
    try:
        run(json.load(sys.stdin))
    except Refusal as refusal:
        emit("status", status=refusal.status, reason=refusal.reason)
    except Exception as error:
        traceback.print_exc()
        reason = f"{type(error).__name__}: {first_line(error)}"
        emit("status", status="oom" if is_out_of_memory(error) else "failed", reason=reason)
