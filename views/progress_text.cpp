#include "views/progress_text.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace nightbench {

std::string progress_text(const SweepProgress& sweep) {
  std::string text = fmt::format("{}/{} jobs", sweep.done(), sweep.total);
  if (sweep.time_left)
    text += ", about " + format_duration(std::max(1.0, std::round(*sweep.time_left))) + " left";
  if (sweep.count(Status::ok) < sweep.done()) text += " (" + sweep.outcome() + ")";
  if (sweep.waiting) text += (sweep.running > 0 ? "; " : "; waiting: ") + *sweep.waiting;
  if (sweep.state == SweepState::paused) text += "; paused";
  if (sweep.state == SweepState::interrupted && !sweep.from_run) text += "; the coordinator is not up";
  return text;
}

std::string status_remark(const SweepProgress& sweep) {
  if (sweep.state == SweepState::interrupted)
    return sweep.from_run ? "run it again to resume" : "start the coordinator";
  std::vector<std::string> parts;
  if (sweep.time_left) parts.push_back("about " + format_duration(std::max(1.0, *sweep.time_left)) + " left");
  if (sweep.until && !sweep.finished_at)
    parts.push_back("stops in " + format_duration(std::max(1.0, *sweep.until - wall_now())));
  if (sweep.waiting) parts.push_back(*sweep.waiting);
  return join(parts, "; ");
}

Table status_table(const std::vector<SweepProgress>& sweeps, TableFormat format) {
  if (is_for_people(format)) {
    Table table{{"sweep", "name", "state", "jobs", "results", "remark"}, {}};
    for (const SweepProgress& sweep : sweeps) {
      table.rows.push_back({sweep.id.text, sweep.name, name_of(sweep.state),
                            Cell::figure(fmt::format("{}/{}", sweep.done(), sweep.total)), sweep.outcome(),
                            status_remark(sweep)});
    }
    return table;
  }
  Table table{{"sweep_id", "name", "state", "total", "done", "running", "seconds_left", "waiting",
               "submitted_at", "finished_at", "until", "dropped"},
              {}};
  for (const std::string& status : all_names<Status>()) table.columns.push_back(status);
  for (const SweepProgress& sweep : sweeps) {
    std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
        sweep.id.text, sweep.name, name_of(sweep.state), sweep.total, sweep.done(), sweep.running,
        sweep.time_left, sweep.waiting, sweep.submitted_at, sweep.finished_at,
        sweep.until ? Cell(iso_time(*sweep.until)) : Cell(), sweep.dropped});
    for (const std::string& status : all_names<Status>())
      row.emplace_back(sweep.count(parse_name<Status>(status)));
  }
  return table;
}

}  // namespace nightbench
