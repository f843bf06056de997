#pragma once

#include "analysis/history.h"

namespace nightbench {

// A history whose newest step is still worse than what came before some step. See docs/dashboard.md.
struct OpenRegression {
  PointSummary before;  // the step before it began
  PointSummary now;
  std::string metric;
  Ratio ratio;                          // now over before
  History::Step first;                  // the first step that was worse
  std::vector<Difference> differences;  // between `before` and `first`
};

// The one that began last comes first. If nothing has really changed, the chance of any is under 5%.
std::vector<OpenRegression> open_regressions(Sqlite& database, const std::vector<History>& histories);

}  // namespace nightbench
