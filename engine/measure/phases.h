#pragma once

// Memory and energy figures for prefill and decode. They come from extra, untimed runs, so that reading a
// sensor never falls inside a timing.

#include "engine/measure/workload.h"

namespace nightbench {

// Emits PHASE.max_ram, the back end's own peaks, and the process's peak_memory_bytes. `generation` must be of
// full length. This frees the prefill's scratch memory, so the session takes no prompt afterwards.
void report_memory(Backend& backend, Session& session, const Workload& workload,
                   std::span<const Token> prompt, const Generation& generation, const Emit& emit);

// Emits PHASE.energy and PHASE.efficiency, if the back end can read energy. Counters update only every
// millisecond or so, so each phase repeats for at least `window`. Decode is a whole generation minus prefill.
void report_energy(Backend& backend, Session& session, const Workload& workload,
                   std::span<const Token> prompt, Seconds window, const Emit& emit);

}  // namespace nightbench
