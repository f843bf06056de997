#pragma once

// Figures for prefill and decode beside their times. Memory and energy come from extra, untimed runs, so that
// reading a sensor never falls inside a timing.

#include <functional>

#include "engine/measure/workload.h"
#include "engine/model/cost.h"

namespace nightbench {

// Emits PHASE.max_ram, the back end's own peaks, and the process's peak_memory_bytes. `generation` must be of
// full length. This frees the prefill's scratch memory, so the session takes no prompt afterwards.
void report_memory(Backend& backend, Session& session, const Workload& workload,
                   std::span<const Token> prompt, const Generation& generation, const Emit& emit);

struct EnergyProbe {
  std::function<std::optional<double>()> joules;  // the device's, since some moment
  std::function<void(size_t steps)> generate;     // one generation from the trial's prompt
  std::function<Seconds()> window;                // it may grow meanwhile
};

// Emits PHASE.energy and PHASE.efficiency, if energy can be read. Counters update only every millisecond or
// so, so each phase repeats for at least the probe's window. Decode is a whole generation minus prefill.
void report_energy(const EnergyProbe& probe, const KnownParams& params, const Emit& emit);

// Emits the shares of the device's limits that one generation reached.
void report_shares(const GenerationCost& cost, const DeviceLimits& limits, Precision precision,
                   const std::vector<Seconds>& token_times, bool warmup, const Emit& emit);

// Emits ops_per_token and bytes_per_token, if there was a decode step.
void report_decode_work(const GenerationCost& cost, const KnownParams& params, const Emit& emit);

}  // namespace nightbench
