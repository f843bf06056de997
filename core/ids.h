#pragma once

#include "base/id.h"

namespace nightbench {

using AgentId = Id<struct AgentKind>;
using ClassId = Id<struct ClassKind>;
using JobId = Id<struct JobKind>;
using MachineId = Id<struct MachineKind>;
using PairId = Id<struct PairKind>;
using PointId = Id<struct PointKind>;
using ResultId = Id<struct ResultKind>;
using SeriesId = Id<struct SeriesKind>;
using SweepId = Id<struct SweepKind>;

}  // namespace nightbench
