#include "engine/measure/phases.h"

#include <algorithm>

#include "machine/host.h"

namespace nightbench {
namespace {

// Joules a generation of `steps` tokens.
std::optional<double> mean_energy(Backend& backend, Session& session, std::span<const Token> prompt,
                                  Generation generation, Seconds window) {
  const std::optional<double> before = backend.joules();
  std::optional<double> after = before;
  double runs = 0;
  for (const Seconds end = steady_now() + window; after && steady_now() < end;) {
    // Often enough to follow a counter round, and too seldom for the reading to add to the energy.
    const Seconds next_reading = steady_now() + window / 8;
    do {
      session.generate(prompt, generation);
      ++runs;
    } while (steady_now() < next_reading);
    after = backend.joules();
  }
  if (!before || !after || *after <= *before) return std::nullopt;
  return (*after - *before) / runs;
}

}  // namespace

void report_memory(Backend& backend, Session& session, const Workload& workload,
                   std::span<const Token> prompt, const Generation& generation, const Emit& emit) {
  std::optional<int64_t> overall = take_peak_resident();
  backend.take_memory_peaks();
  const auto report = [&](const std::string& phase) {
    const std::optional<int64_t> resident = take_peak_resident();
    const MemoryPeaks peaks = backend.take_memory_peaks();
    overall = std::max(overall, resident);
    for (const auto& [name, bytes] : {std::pair<const char*, std::optional<double>>{".max_ram", resident},
                                      {".max_vram", peaks.vram},
                                      {".max_reserved", peaks.reserved},
                                      {".max_allocated", peaks.allocated}}) {
      if (bytes) emit(SamplesEvent{phase + name, "B", {*bytes}});
    }
  };
  session.reset();
  session.feed(prompt);
  report("prefill");
  session.free_prefill_scratch();
  overall = std::max(overall, take_peak_resident());
  backend.take_memory_peaks();
  const size_t batch = workload.settings.batch;
  for (size_t step = 0; step + 1 < workload.new_tokens; ++step)
    session.feed(std::span(generation.tokens).subspan(step * batch, batch));
  if (workload.new_tokens > 1) report("decode");
  // The peak that the agent would read has just been reset.
  if (overall) emit(SamplesEvent{"peak_memory_bytes", "B", {static_cast<double>(*overall)}});
}

void report_energy(Backend& backend, Session& session, const Workload& workload,
                   std::span<const Token> prompt, Seconds window, const Emit& emit) {
  const size_t batch = workload.settings.batch;
  const auto report = [&](const std::string& phase, double joules, size_t tokens) {
    emit(SamplesEvent{phase + ".energy", "J", {joules}});
    emit(SamplesEvent{phase + ".efficiency", "tokens/J", {static_cast<double>(batch * tokens) / joules}});
  };
  const auto prefill = mean_energy(backend, session, prompt, Generation(1, batch), window);
  if (!prefill) return;
  report("prefill", *prefill, workload.settings.prompt_len);
  if (workload.new_tokens == 1) return;
  const auto whole = mean_energy(backend, session, prompt, Generation(workload.new_tokens, batch), window);
  // Where decode is a sliver of the whole, the difference is mostly the two windows' noise.
  if (whole && *whole > 1.1 * *prefill) report("decode", *whole - *prefill, workload.new_tokens - 1);
}

}  // namespace nightbench
