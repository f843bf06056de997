#pragma once

// What surrounds every page, in the dashboard and in a report.

#include "web/html.h"

namespace nightbench {

// Returns Chart.js and the dashboard's own scripts, joined into one.
const std::string& all_scripts();

// The tab that a path belongs to.
std::string tab_of(const std::string& path);
Html site_header(const std::string& tab);
std::string whole_document(const std::string& title, const Html& head, const Html& body);

}  // namespace nightbench
