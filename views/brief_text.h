#pragma once

// A sweep's brief (analysis/brief.h), in the same words for the terminal and the dashboard.

#include "analysis/brief.h"
#include "formats/table.h"

namespace nightbench {

// Returns text such as "1.120x [1.083, 1.152] ahead of batch=4", or names the runner-up if there is no clear
// winner. Empty with no runner-up. `labels` has one entry per point.
std::string lead_text(const Brief& brief, const Best& best, const std::vector<std::string>& labels);
// What a reader must know before quoting the winner.
std::vector<std::string> caveats_on(const Brief& brief, const Best& best);
// "decode.throughput is 13.0% lower [11.2, 14.8], from 100 tokens/s to 87 tokens/s".
std::string loss_text(const std::string& metric, const Figure& before, const Figure& now, const Ratio& ratio);
// "2 slower, 5 the same, 1 now failing".
std::string changes_text(const SinceLastRun& since);
// "on a, b and 3 more"; empty for none.
std::string machines_text(const Trouble& trouble);
std::string hardware_label(const ResultRow& row);

// Returns the brief as lines for a terminal, not yet wrapped. What got worse comes first. A goal has an
// answer of its own, so it gets no best point here.
std::vector<std::string> brief_lines(const Brief& brief, bool has_goal = false);
// Returns the whole brief as one machine-readable row.
Table brief_for_programs(const Brief& brief);

}  // namespace nightbench
