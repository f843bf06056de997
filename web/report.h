#pragma once

#include <string>

#include "base/text.h"
#include "storage/database.h"

namespace nightbench {

struct ReportOptions {
  std::string filter;
  size_t sweeps = 0;  // how many of the newest sweeps with a matching result to include
};

// Returns the dashboard's pages as one HTML file, from one snapshot. Tells `notice` what was left out for
// size. Throws an input error if a filter matches nothing.
std::string report_html(const DatabasePath& path, const ReportOptions& options, const Notice& notice);

}  // namespace nightbench
