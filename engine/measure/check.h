#pragma once

#include "engine/measure/workload.h"

namespace nightbench {

struct Agreement {
  double error = 0;  // the worst relative error of any step's logits; infinite if one is not a number
  double tolerance = 0;
  bool greedy = true;  // a generation's first and last tokens are those with the largest logits

  bool holds() const { return greedy && error <= tolerance; }
};

// Runs the workload's prefill and decode steps, on other tokens in each sequence, and compares every step's
// logits with the reference's.
Agreement check_against_reference(Backend& backend, const Workload& workload);

}  // namespace nightbench
