#pragma once

#include "core/quality.h"
#include "engine/measure/workload.h"

namespace nightbench {

// Carries out the order with the job's numerics, or for a reference at the checkpoint's own precision.
QualityScore score_natively(Backend& backend, const Path& model, Params params, const QualityOrder& order);

}  // namespace nightbench
