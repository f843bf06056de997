#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/bisection.h"
#include "client/client.h"
#include "client/sweep_request.h"
#include "core/metrics.h"

namespace nightbench {

struct BisectRequest {
  Path file;  // a sweep of one point, with a repo
  std::vector<std::string> sets;
  std::string good;
  std::string bad;
  std::optional<std::string> metric;
  std::optional<Better> better;
  double margin = 0;
  size_t most_rounds = 0;
};

struct BisectReport {
  std::string name;                  // of its sweeps
  std::vector<std::string> commits;  // from the good one to the bad
  std::string metric;
  Bisection bisection;  // its outcome is `measuring` if the user stopped it
};

// Runs a sweep to its end. False if the user stopped it.
using RunSweep = std::function<bool(SweepRequest)>;

// Runs or resumes a bisection. Its only state is the results of its sweeps, named after the request.
BisectReport run_bisect(Client& client, const BisectRequest& request, const RunSweep& run,
                        const Notice& notice, const DownloadProgress& progress);

}  // namespace nightbench
