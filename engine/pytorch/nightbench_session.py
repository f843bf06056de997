"""A PyTorch model as the runner's Session."""

import platform
import sys
from typing import Any

import torch
from nightbench_device import Device
from nightbench_events import Refusal, emit, emit_value, is_out_of_memory
from nightbench_loading import load
from nightbench_model import CachedModel, Stepper
from nightbench_runner import measure

# Between the timed path and transformers' plain one, as for an audit.
TOLERANCES = {torch.float32: 2e-4, torch.float16: 0.02}


class TorchSession:
    def __init__(self, model: Stepper, device: Device, params: dict[str, Any]) -> None:
        self.model, self.device, self.params = model, device, params
        self.vocabulary = model.vocab_size
        self.forward: Any = model
        self.prompt: Any = None
        self.logits: Any = None
        self.position = 0
        self.chosen: list[Any] = []  # by step of this generation
        self.plan_counts: list[int] = []  # before it, and after each step
        self.first: list[list[int]] = []  # the first generation's tokens, [step][sequence]
        self.last_logits: Any = None  # and its last logits
        self.compiling = 0.0
        if params["compile"]:
            for limit in "recompile_limit", "accumulated_recompile_limit":
                setattr(torch._dynamo.config, limit, 1_000_000)
            if isinstance(model, CachedModel):
                model.set_compiled(True)
            else:
                self.forward = torch.compile(model)

    def plans(self) -> int:
        return len(self.model.shapes) if isinstance(self.model, CachedModel) else 0

    def set_prompt(self, prompt: list[list[int]]) -> None:
        self.prompt = torch.tensor(prompt, device=self.device.name)

    def feed(self, tokens: Any) -> None:
        self.logits = self.forward(tokens, self.position)
        self.position += tokens.shape[1]
        self.chosen.append(self.logits.argmax(-1, keepdim=True))
        self.plan_counts.append(self.plans())

    def prefill(self) -> None:
        self.position, self.plan_counts = 0, [self.plans()]
        self.feed(self.prompt)

    def step(self) -> None:
        self.feed(self.chosen[-1])

    def synchronize(self) -> None:
        self.device.wait()

    def end_generation(self, token_times: list[float]) -> tuple[list[list[int]], bool]:
        steps = torch.cat(self.chosen, 1).T.tolist()
        logits, self.logits, self.chosen = self.logits, None, []
        if not self.first:
            self.first, self.last_logits = steps, logits.cpu().double()
        starts, counts = [0.0, *token_times], self.plan_counts
        self.compiling += sum(
            end - starts[i] for i, end in enumerate(token_times) if counts[i + 1] > counts[i]
        )
        return steps, bool(logits.isfinite().all())

    def after_timing(self) -> None:
        self.report_memory()
        if not isinstance(self.model, CachedModel):
            return
        emit_value("cache_bytes", "B", self.model.cache_bytes())
        if self.params["compile"]:
            emit_value("compile.latency", "s", self.compiling)
            emit_value("compile.plans", "", self.plans())
        self.check_against_plain(self.model)

    def report_memory(self) -> None:
        """From a run of its own, which is not timed."""
        resident = self.device.take_memory_peaks().get("max_ram", 0)
        fed = [self.prompt, *(self.prompt.new_tensor(step).unsqueeze(1) for step in self.first[:-1])]
        position = 0
        for phase, pieces in ("prefill", fed[:1]), ("decode", fed[1:]):
            for tokens in pieces:
                self.forward(tokens, position)
                position += tokens.shape[1]
                self.device.sample_memory()
            peaks = self.device.take_memory_peaks() if pieces else {}
            resident = max(resident, peaks.get("max_ram", 0))
            for name, size in peaks.items():
                emit_value(f"{phase}.{name}", "B", size)
        # The peak that the agent would read has been reset.
        if resident:
            emit_value("peak_memory_bytes", "B", resident)

    def check_against_plain(self, model: CachedModel) -> None:
        """The cache, the masks and the compiler must not have changed what the model computes."""
        tokens = self.prompt[0].tolist() + [step[0] for step in self.first[:-1]]
        try:
            expected = model.plain_logits(self.prompt.new_tensor([tokens]))[0].cpu().double()
        except (MemoryError, RuntimeError) as failure:
            if not is_out_of_memory(failure):
                raise
            print("The last logits were not checked: the job fits in memory, but the check does not.")
            return
        error = float((self.last_logits[0] - expected).norm() / expected.norm())
        if not error <= TOLERANCES.get(model.model.dtype, 0.1):
            raise Refusal("wrong_output", f"the last logits are {error:.2g} from transformers' plain ones")

    def logits_after(self, tokens: list[int], prefill: int) -> list[float]:
        if isinstance(self.model, CachedModel):
            self.model.set_compiled(False)
            self.model.allocate(1, 16)
        elif self.params["batch"] > 1 or self.params["max_sequence_len"] < len(tokens):
            return []  # a user's own cache has room only for the job's sizes
        fed = self.prompt.new_tensor([tokens])
        logits = self.model(fed[:, :prefill], 0)
        for position in range(prefill, len(tokens)):
            logits = self.model(fed[:, position : position + 1], position)
        values: list[float] = logits[0].float().cpu().tolist()
        return values


def run_job(job: dict[str, Any]) -> None:
    params = job["params"]
    if params["policy"] != "budget0":
        raise Refusal("unsupported", "only the native engine runs a policy")
    torch.set_num_threads(params["threads"])
    device = Device(params["device"])
    with torch.no_grad(), device.attention_kernel(params["attn_backend"]):
        model = load(job, device)
        libraries = device.libraries() | {"python": platform.python_version()}
        if "transformers" in sys.modules:
            libraries["transformers"] = sys.modules["transformers"].__version__
        emit("code", libraries=libraries)
        measure(TorchSession(model, device, params), params)
