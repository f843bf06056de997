#include "sweeps/commit_ranges.h"

#include <algorithm>

namespace nightbench {
namespace {

using Ranges = std::map<std::string, std::vector<std::string>>;

std::vector<Params> each_commit_of(const Params& row, const Ranges& ranges) {
  const auto range = row.contains("commit") ? ranges.find(row.at("commit").text()) : ranges.end();
  if (range == ranges.end()) return {row};
  std::vector<Params> rows;
  for (const std::string& hash : range->second) rows.emplace_back(row)["commit"] = hash;
  return rows;
}

void expand_axis(Axis& axis, const Ranges& ranges) {
  std::vector<Params> rows;
  for (size_t index = 0; index < axis.size; ++index) {
    Params row;
    axis.apply(index, row);
    std::ranges::move(each_commit_of(row, ranges), std::back_inserter(rows));
    if (rows.size() > kMaxPoints)
      throw error_at(axis.place, "its commits make more than the limit of {} points", kMaxPoints);
  }
  axis.size = rows.size();
  axis.apply = [all = std::move(rows)](size_t index, Params& point) {
    for (const auto& [name, value] : all[index]) point[name] = value;
  };
}

}  // namespace

void expand_commit_ranges(SweepDefinition& sweep, const Ranges& ranges) {
  if (ranges.empty()) return;
  // It comes first, so that any axis which sets a commit still beats it.
  if (const auto commit = sweep.params.find("commit");
      commit != sweep.params.end() && ranges.contains(commit->second.text())) {
    const Value range = commit->second;
    sweep.axes.insert(sweep.axes.begin(),
                      {sweep.places.at("commit"), {"commit"}, 1, [range](size_t, Params& point) {
                         point["commit"] = range;
                       }});
    for (Params& point : sweep.includes) point.emplace("commit", range);
  }
  for (std::vector<Axis>* axes : {&sweep.axes, &sweep.forced}) {
    for (Axis& axis : *axes) {
      if (axis.names.contains("commit")) expand_axis(axis, ranges);
    }
  }
  for (const Params& point : std::exchange(sweep.includes, {}))
    std::ranges::move(each_commit_of(point, ranges), std::back_inserter(sweep.includes));
  sweep.check_size();
}

SweepDefinition definition_of(const Submission& submission) {
  SweepDefinition definition = parse_sweep(submission.text, submission.file, submission.sets);
  expand_commit_ranges(definition, submission.ranges);
  return definition;
}

}  // namespace nightbench
