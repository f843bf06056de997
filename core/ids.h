#pragma once

#include "base/id.h"

namespace nightbench {

using AgentId = Id<struct AgentKind>;  // an agent has slots, each of which runs one job at a time
using ClassId = Id<struct ClassKind>;  // a hardware class: devices whose results may be pooled
using JobId = Id<struct JobKind>;      // one trial of one point on one hardware class
using MachineId = Id<struct MachineKind>;
using PairId = Id<struct PairKind>;    // jobs that ran back to back under a sweep's `pair_on`
using PointId = Id<struct PointKind>;  // one combination of parameters
using ResultId = Id<struct ResultKind>;
using SeriesId = Id<struct SeriesKind>;  // parameters, weights and hardware class: docs/results.md#pooling
using SweepId = Id<struct SweepKind>;    // one submission of a sweep file: docs/sweeps.md

}  // namespace nightbench
