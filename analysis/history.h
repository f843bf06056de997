#pragma once

// One setting on one kind of hardware, over commits or time. See docs/comparing.md.

#include <optional>
#include <string>
#include <vector>

#include "analysis/environment.h"
#include "analysis/ratio.h"
#include "base/statistics/change_points.h"

namespace nightbench {

NIGHTBENCH_ENUM(HistoryAxis, commit, time)

struct HistoryRequest {
  std::optional<std::string> metric{};  // by default, chosen by main_metrics()
  std::optional<HistoryAxis> axis{};    // by default, commit if there are several
  double margin = kDefaultMargin;       // the relative change that a change point must exceed
  bool is_of_all_guarded = false;       // without `metric`: a history for each of guarded_metrics()
};

// Unlike a series (docs/results.md#pooling), a history continues if the checkpoint or power limit changes.
struct History {
  struct Step {  // one commit's results, or one sweep's on the time axis
    PointSummary point;
    std::string time;  // of its first trial; empty if that is not known
  };
  struct Change {
    ChangePoint at;
    std::vector<Difference> differences;  // from the step before it
    std::vector<Difference> nearby;       // within two steps, since a change point may be that far off
  };

  std::string metric;
  std::string unit;
  HistoryAxis axis = HistoryAxis::time;
  LazyList<Step> steps;  // oldest first; each has the metric
  std::vector<Change> changes;
};

// Parts the results that ended ok into lines: those of one setting on one kind of hardware.
std::vector<Rows> history_lines(const Rows& results);
// Returns a history for each metric that is followed. A percentile must be among the results' metrics.
std::vector<History> histories_of_line(Sqlite& database, const Rows& line, const HistoryRequest& request);

// Those of every line.
std::vector<History> histories_of(Sqlite& database, std::vector<ResultRow> results,
                                  const HistoryRequest& request);

}  // namespace nightbench
