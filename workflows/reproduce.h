#pragma once

// Runs a recorded job again, and compares the new results with the old. See docs/audits.md.

#include <optional>
#include <string>
#include <vector>

#include "analysis/environment.h"
#include "analysis/ratio.h"
#include "client/client.h"
#include "client/sweep_request.h"

namespace nightbench {

struct ReproduceOptions {
  std::optional<Path> checkpoint;  // where the weights are now
  int trials = 0;
  bool allow_commands = false;  // to run a command on this machine that did not come from it
};

struct Reproduction {
  SweepRequest request;
  bool on_fleet = false;  // else on this machine
};

// Finds the weights, and a machine of the result's hardware class. Throws an input error if the weights
// differ or the result does not record a whole job, and an `unsupported` error if there is no such machine.
Reproduction plan_reproduction(Client& client, const Result& original, const ReproduceOptions& options,
                               const Notice& notice, const DownloadProgress& progress);

enum class OutputMatch { identical, within_tolerance, different, unchecked };
constexpr auto names_of(OutputMatch /*unused*/) {
  return spellings("identical", "within tolerance", "different", "unchecked");
}

struct ReproductionReport {
  size_t trials = 0;                 // that ended ok
  std::optional<std::string> error;  // of a trial that did not end ok
  OutputMatch output = OutputMatch::unchecked;
  std::optional<double> logit_distance;  // see fingerprint_distance() in core/fingerprint.h
  std::string metric;
  std::optional<Ratio> speed;  // the new trials over the original's series (core/ids.h) in its sweep
  std::vector<Difference> differences;
};

ReproductionReport report_reproduction(Client& client, const Result& original, const SweepId& sweep);

}  // namespace nightbench
