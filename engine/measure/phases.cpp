#include "engine/measure/phases.h"

#include <algorithm>

#include "machine/host.h"

namespace nightbench {
namespace {

// Joules a generation of `steps` tokens.
std::optional<double> mean_energy(const EnergyProbe& probe, size_t steps) {
  const std::optional<double> before = probe.joules();
  std::optional<double> after = before;
  double runs = 0;
  for (const Seconds start = steady_now(); after && steady_now() < start + probe.window();) {
    // Often enough to follow a counter round, and too seldom for the reading to add to the energy.
    const Seconds next_reading = steady_now() + probe.window() / 8;
    do {
      probe.generate(steps);
      ++runs;
    } while (steady_now() < next_reading);
    after = probe.joules();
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

void report_energy(const EnergyProbe& probe, const KnownParams& params, const Emit& emit) {
  const auto report = [&](const std::string& phase, double joules, size_t tokens) {
    emit(SamplesEvent{phase + ".energy", "J", {joules}});
    emit(SamplesEvent{
        phase + ".efficiency", "tokens/J", {static_cast<double>(params.batch * tokens) / joules}});
  };
  const auto prefill = mean_energy(probe, 1);
  if (!prefill) return;
  report("prefill", *prefill, params.prompt_len);
  if (params.new_tokens == 1) return;
  const auto whole = mean_energy(probe, params.new_tokens);
  // Where decode is a sliver of the whole, the difference is mostly the two windows' noise.
  if (whole && *whole > 1.1 * *prefill) report("decode", *whole - *prefill, params.new_tokens - 1);
}

void report_shares(const GenerationCost& cost, const DeviceLimits& limits, Precision precision,
                   const std::vector<Seconds>& token_times, bool warmup, const Emit& emit) {
  const auto share = [&](const char* metric, double work, Seconds time, double limit) {
    if (time > 0) emit(SamplesEvent{metric, "", {work / time / limit}, warmup});
  };
  share("prefill.compute_share", cost.prefill.operations, token_times.front(),
        limits.compute_limit(precision));
  share("decode.bandwidth_share", cost.decode.bytes, token_times.back() - token_times.front(),
        limits.bytes_a_second);
}

void report_decode_work(const GenerationCost& cost, const KnownParams& params, const Emit& emit) {
  if (params.new_tokens == 1) return;
  const auto tokens = static_cast<double>(params.batch * (params.new_tokens - 1));
  emit(SamplesEvent{"ops_per_token", "ops", {cost.decode.operations / tokens}});
  emit(SamplesEvent{"bytes_per_token", "B", {cost.decode.bytes / tokens}});
}

}  // namespace nightbench
