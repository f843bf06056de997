#pragma once

#include "engine/measure/workload.h"

namespace nightbench {

// How closely a back end matches the reference implementation. See docs/engines.md#checking-it.
struct Agreement {
  double error = 0;      // the worst relative error of any step's logits or experts' scores; infinite for NaN
  double tolerance = 0;  // the largest `error` that rounding can explain
  bool greedy = true;    // a generation's first and last tokens are those with the largest logits

  bool holds() const { return greedy && error <= tolerance; }
};

// Runs the workload's prefill and decode steps (forward passes), with different tokens in each sequence of
// the batch, and compares every step's logits with those of engine/reference/reference.h.
Agreement check_against_reference(Backend& backend, const Workload& workload);

}  // namespace nightbench
