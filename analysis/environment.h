#pragma once

// What a number depends on besides its parameters: commit, driver, libraries, compiler, checkpoint, power
// limit.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace nightbench {

// Maps a name, such as "driver", to every value that it had among a set of results.
using Environment = std::map<std::string, std::set<std::string>>;

void add_environment(Environment& environment, const Result& result);
// Returns the environment of the point's trials that ended ok.
Environment environment_of(Sqlite& database, const PointSummary& point);

struct Difference {
  std::string name;
  std::string before;
  std::string after;  // `before` or `after` is empty if it is not known

  // "driver 550.54 -> 560.28", with hashes cut short.
  std::string text() const;
  NIGHTBENCH_FIELDS(name, before, after)
};

std::vector<Difference> differences(const Environment& before, const Environment& after);

// A hash's first 12 digits; other text as it is.
std::string abbreviated(const std::string& text);

}  // namespace nightbench
