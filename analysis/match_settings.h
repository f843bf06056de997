#pragma once

// The settings on which points are matched, in four bytes each.

#include <string>
#include <vector>

#include "analysis/numbering.h"
#include "analysis/summary.h"

namespace nightbench {

// A value's number for each of a SettingsTable's names; 0 where the setting does not apply.
using PointSettings = std::vector<uint32_t>;

class SettingsTable {
 public:
  // Those that apply to the point. One that only follows from others is no setting of its own. The list is as
  // long as names() is so far.
  PointSettings settings_of(const PointSummary& point);

  const std::vector<std::string>& names() const { return names_; }
  // A name's place in names(), to which it is added if need be.
  size_t place_of(const std::string& name);
  uint32_t number_of(const std::string& value) { return values_(value) + 1; }

 private:
  std::vector<std::string> names_;
  std::map<std::string, size_t> places_;
  Numbering values_;
};

}  // namespace nightbench
