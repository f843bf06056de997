"""The peaks of memory in prefill and in decode, from a generation of their own that is not timed."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from nightbench_events import emit_value

Peaks = dict[str, float]


def take_peak_resident() -> Peaks:
    """Since the last call. Only Linux tells."""
    with contextlib.suppress(OSError, IndexError):
        kibibytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        Path("/proc/self/clear_refs").write_text("5")
        return {"max_ram": 1024 * kibibytes}
    return {}


def report_memory(
    generate: Callable[[int, Callable[[], None]], object], steps: int, take_device_peaks: Callable[[], Peaks]
) -> None:
    """`take_device_peaks` is called after each token, and gives the peaks since its last call."""
    readings: list[Peaks] = []

    def read() -> None:
        readings.append(take_device_peaks() | take_peak_resident())

    read()
    generate(steps, read)
    for phase, own in ("prefill", readings[1:2]), ("decode", readings[2:]):
        for name in own[0] if own else ():
            emit_value(f"{phase}.{name}", "B", max(reading[name] for reading in own))
    # The peak that the agent would read has been reset.
    if "max_ram" in readings[0]:
        emit_value("peak_memory_bytes", "B", max(reading["max_ram"] for reading in readings))
