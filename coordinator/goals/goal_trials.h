#pragma once

#include "coordinator/scheduling/extra_trials.h"

namespace nightbench {

// The jobs of a sweep that has a goal. For each hardware class and each value of `per`, it first explores: in
// a search by its Proposer, and in a grid with more trials for the points that may yet be best. Then the
// point that it has chosen gets fresh trials, and the next one if those refute it. `growing_plan` is `plan`
// itself in a search.
std::unique_ptr<ExtraTrials> goal_trials(std::shared_ptr<const Plan> plan,
                                         std::shared_ptr<Plan> growing_plan);

}  // namespace nightbench
