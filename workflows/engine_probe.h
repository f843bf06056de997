#pragma once

// Asking this machine's native engine about itself, by the same path that a job takes. Nothing is stored.

#include <functional>
#include <string>
#include <vector>

#include "checkpoints/download.h"
#include "core/result.h"

namespace nightbench {

struct CheckOutcome {
  std::string model;
  Params params;
  Status status = Status::failed;
  std::optional<double> error;
  std::optional<double> tolerance;
  std::optional<std::string> reason;
};

// Compares the engine with the reference. With no model, on a small one of each architecture; and in each
// precision and attention kernel that `sets` (KEY=VALUE, as for a sweep) does not fix.
std::vector<CheckOutcome> check_engine(const std::optional<std::string>& model,
                                       const std::vector<std::string>& sets, const Notice& notice,
                                       const DownloadProgress& progress);

// The logits after the last token, of which the first `prefill` are fed at once and the rest one by one.
std::vector<double> engine_logits(const std::string& model, const std::vector<int64_t>& tokens,
                                  size_t prefill, const std::vector<std::string>& sets, const Notice& notice,
                                  const DownloadProgress& progress);

// Starts the slot's engine and no more. It is `skipped` if the device is in use; else, unless it is ok, it
// says why.
Result describe_engine_on(const AgentProfile& machine, size_t slot);

}  // namespace nightbench
