#pragma once

// Histories, as `history` and the dashboard give them.

#include "analysis/history.h"
#include "formats/table.h"

namespace nightbench {

// Sorts histories that have a change point first, and then longer ones first.
void put_changed_first(std::vector<History>& histories);

std::string step_label(const History& history, size_t index);
std::string change_text(const History& history, const History::Change& change);
std::string no_change_text(const History& history);

Table steps_for_people(const History& history);
Table steps_for_programs(const std::vector<History>& histories);

}  // namespace nightbench
