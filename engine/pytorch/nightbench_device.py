"""What differs between a CPU, CUDA and Metal: waiting, attention kernels and memory."""

import collections
import contextlib

import torch
from nightbench_events import Refusal
from torch.nn.attention import SDPBackend, sdpa_kernel

KERNELS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "mem_efficient": SDPBackend.EFFICIENT_ATTENTION,
    "math": SDPBackend.MATH,
}


class Device:
    def __init__(self, name: str, count: int) -> None:
        self.name = "mps" if name == "metal" else name
        if self.name == "cuda" and not torch.cuda.is_available():
            raise Refusal("unsupported", f"torch {torch.__version__} finds no CUDA device")
        if self.name == "mps" and not torch.backends.mps.is_available():
            raise Refusal("unsupported", f"torch {torch.__version__} finds no MPS device")
        if self.name == "cuda" and torch.cuda.device_count() < count:
            raise Refusal("unsupported", f"torch finds {torch.cuda.device_count()} of the job's {count} GPUs")
        self.gpus = range(count if self.name == "cuda" else 0)

    def wait(self) -> None:
        for gpu in self.gpus:
            torch.cuda.synchronize(gpu)
        if self.name == "mps":
            torch.mps.synchronize()

    def attention_kernel(self, name: str) -> contextlib.AbstractContextManager[object]:
        """Allows only that kernel, so that torch raises where it would have fallen back."""
        if self.name == "mps":
            if name != "flash":
                raise Refusal("unsupported", f"on Metal torch chooses the kernel, so it cannot be {name}")
            return contextlib.nullcontext()
        if self.name == "cpu" and name == "mem_efficient":
            raise Refusal("unsupported", "torch has no mem_efficient attention for a CPU")
        kernel: contextlib.AbstractContextManager[object] = sdpa_kernel(KERNELS[name])
        return kernel

    def libraries(self) -> dict[str, str]:
        found = {"torch": str(torch.__version__)}
        if self.name == "cuda":
            found["cuda"] = str(torch.version.cuda)
        return found

    def take_memory_peaks(self) -> dict[str, float]:
        """Since the last call, summed over the GPUs. Metal keeps no peak, so it gives its present use."""
        self.wait()
        if self.name == "mps":
            return {
                "max_allocated": torch.mps.current_allocated_memory(),
                "max_reserved": torch.mps.driver_allocated_memory(),
            }
        peaks: collections.Counter[str] = collections.Counter()
        for gpu in self.gpus:
            free, total = torch.cuda.mem_get_info(gpu)
            peaks["max_allocated"] += torch.cuda.max_memory_allocated(gpu)
            peaks["max_reserved"] += torch.cuda.max_memory_reserved(gpu)
            # An integrated GPU's figure is the whole host's, with its page cache.
            if not torch.cuda.get_device_properties(gpu).is_integrated:
                peaks["max_vram"] += total - free
            torch.cuda.reset_peak_memory_stats(gpu)
        return {name: float(size) for name, size in peaks.items()}
