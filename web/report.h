#pragma once

#include <string>

#include "base/text.h"
#include "storage/database.h"

namespace nightbench {

struct ReportOptions {
  std::string filter;
  size_t sweeps = 0;  // the newest so many that have a matching result
};

// The dashboard's pages as one HTML file, from one snapshot. What it has no room for goes to `notice`. Throws
// an input error if a filter matches nothing.
std::string report_html(const DatabasePath& path, const ReportOptions& options, const Notice& notice);

}  // namespace nightbench
