#pragma once

#include <string>

#include "analysis/history.h"

namespace nightbench {

// Draws the medians of a history's steps (commits or sweeps) in 80 columns, and marks each change point.
std::string history_chart(const History& history, const std::string& first_label,
                          const std::string& last_label);

}  // namespace nightbench
