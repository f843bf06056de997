#pragma once

// Asking this machine's native engine about itself, by the same path that a job takes. Nothing is stored.

#include <string>
#include <vector>

#include "checkpoints/download.h"
#include "core/result.h"

namespace nightbench {

struct CheckOutcome {
  std::string model;
  Params params;
  Status status = Status::failed;
  std::optional<double> error;  // of the logits, relative to the reference's
  std::optional<double> tolerance;
  std::optional<std::string> reason;
};

// Compares the engine's output with the reference implementation's, in each precision that `sets` (KEY=VALUE,
// as for a sweep) does not fix. With no `model`, it checks a small model of each architecture, with each
// attention kernel.
std::vector<CheckOutcome> check_engine(const std::optional<std::string>& model,
                                       const std::vector<std::string>& sets, const Notice& notice,
                                       const DownloadProgress& progress);

// Returns the logits after the last token. The first `prefill` tokens are fed at once, the rest one by one.
std::vector<double> engine_logits(const std::string& model, const std::vector<int64_t>& tokens,
                                  size_t prefill, const std::vector<std::string>& sets, const Notice& notice,
                                  const DownloadProgress& progress);

// Checks that the slot's engine starts. The result is `skipped` if the device is in use, and has an error
// message unless it is ok.
Result describe_engine_on(const AgentProfile& machine, size_t slot);

}  // namespace nightbench
