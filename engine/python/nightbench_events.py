"""What the engine tells its agent."""

import json
import os
from pathlib import Path


class Refusal(Exception):
    """Ends the job with a status of its own."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


def is_out_of_memory(error: Exception) -> bool:
    text = str(error).lower()
    signs = "out of memory", "can't allocate memory", "unable to allocate", "attempting to allocate"
    return isinstance(error, MemoryError) or any(sign in text for sign in signs)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def emit(event: str, **fields: object) -> None:
    with Path(os.environ["NIGHTBENCH_EVENTS"]).open("a", encoding="utf-8") as events:
        events.write(json.dumps({"event": event, **fields}, allow_nan=False) + "\n")


def emit_value(metric: str, unit: str, value: float) -> None:
    emit("samples", metric=metric, unit=unit, values=[value])
