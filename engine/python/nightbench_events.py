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
    return isinstance(error, MemoryError) or "out of memory" in text or "can't allocate memory" in text


def emit(event: str, **fields: object) -> None:
    with Path(os.environ["NIGHTBENCH_EVENTS"]).open("a", encoding="utf-8") as events:
        events.write(json.dumps({"event": event, **fields}, allow_nan=False) + "\n")


def emit_value(metric: str, unit: str, value: float) -> None:
    emit("samples", metric=metric, unit=unit, values=[value])
