#pragma once

// A sweep's brief: its best points, what changed since it last ran, and what failed. See docs/dashboard.md.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/environment.h"
#include "analysis/grouping.h"

namespace nightbench {

// Results that did not end ok for one cause, or that have one flag.
struct Trouble {
  std::string kind;   // the status, or the flag
  std::string cause;  // the example's error
  size_t results = 0;
  ResultId example;  // the newest
  std::set<std::string> machines;
  NIGHTBENCH_FIELDS(kind, cause, results, example, machines)
};

struct SinceLastRun {
  struct Change {
    size_t point = 0;  // an index into Brief::points, as are `broken` and `mended`
    Figure before;
    Ratio ratio;  // now over before
    Verdict verdict{};
    std::string metric{};
  };

  SweepId sweep;                // the earlier sweep
  bool compared = false;        // false if the earlier sweep has too many results
  std::vector<Change> changes;  // slower, faster, and then the rest; each with the largest first
  std::vector<Change> worse;    // the slower ones, in any metric that a gate would check and in quality
  std::vector<size_t> broken;   // points that had an ok trial, and now have only failures
  std::vector<size_t> mended;   // points that had only failures, and now have an ok trial
  size_t added = 0;             // points with no match in the earlier sweep
  size_t removed = 0;           // points of the earlier sweep with no match now
  std::vector<Difference> differences;  // in the commit, compiler, driver and so on

  bool has_regressed() const { return !worse.empty() || !broken.empty(); }
};

struct Brief {
  // False above kMostResultsAtOnce results. `points` is then empty, since a subset could give a wrong winner.
  bool whole = true;
  std::vector<PointSummary> points;
  std::string metric;  // empty if none ended ok
  std::optional<Better> better;
  std::vector<Best> best;
  std::optional<SinceLastRun> since;
  std::vector<Trouble> failures;  // the commonest first
  std::vector<Trouble> flags;
  bool troubles_are_whole = true;  // if false, `failures` and `flags` cover only the newest results
};

struct BriefRequest {
  SweepId sweep{};  // if empty, the brief covers all that the filter selects, and has no `since`
  std::string filter{};
  std::optional<std::string> metric{};  // by default, the commonest first of main_metrics()
};

Brief brief_of(Sqlite& database, const BriefRequest& request);

}  // namespace nightbench
