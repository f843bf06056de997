#pragma once

#include "agent/adapters/adapter.h"

namespace nightbench {

// The job as each engine would run it that may make its reference, the preferred one first. Any other job is
// returned as it is.
std::vector<Job> with_each_capable_engine(Job job);

// Carries out the job's quality order, once it has its device and its model. A score is kept in the agent's
// cache, and stands for as long as the first positions still give exactly the same figures.
void score_job(const Job& job, const Preparation& with, const EngineInput& input, Attempt& attempt);

}  // namespace nightbench
