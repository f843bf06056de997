#pragma once

// Presents histories, for `nightbench history` and the dashboard. A history follows one setting over steps,
// each of which is a commit or a sweep. See docs/comparing.md#history.

#include "analysis/history.h"
#include "formats/table.h"

namespace nightbench {

// The higher, the earlier a history is shown: those that have a change point first, and then longer ones.
std::pair<bool, size_t> interest_of(const History& history);
void put_changed_first(std::vector<History>& histories);

std::string step_label(const History& history, size_t index);  // the step's commit, time or sweep
// Describes a change point: "At STEP: BEFORE -> AFTER", and what else changed there.
std::string change_text(const History& history, const History::Change& change);
std::string no_change_text(const History& history);  // "No change point in 12 steps."

Table steps_for_people(const History& history);                   // a row per step, in readable units
Table steps_for_programs(const std::vector<History>& histories);  // a row per step, for JSON or CSV
// The same for one history, whose `number` it is, and for up to `most` of its steps.
Table steps_for_programs(const History& history, size_t number, size_t first, size_t most);

}  // namespace nightbench
