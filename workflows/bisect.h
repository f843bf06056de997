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
  Path file;                          // a sweep of one point, with a repo
  std::vector<std::string> sets;      // KEY=VALUE overrides of the file, from --set
  std::string good;                   // a git revision from before the slowdown
  std::string bad;                    // a revision that has the slowdown
  std::optional<std::string> metric;  // by default, the first of the point's main_metrics()
  std::optional<Better> better;       // for a metric whose direction is not known
  double margin = 0;                  // a slowdown of up to this fraction does not count
  size_t most_rounds = 0;             // --max-trials: the most trials per commit for one decision
};

struct BisectReport {
  std::string name;                  // shared by all sweeps of this bisection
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
