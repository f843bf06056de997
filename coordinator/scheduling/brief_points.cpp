#include "coordinator/scheduling/brief_points.h"

#include <cmath>

namespace nightbench {
namespace {

// 0 unless the result is brief.
uint8_t brief_milliseconds(const Result& result) {
  if (result.status != Status::ok || !result.discarded.empty()) return 0;
  const double took = std::round(1000 * recorded_duration(result).value_or(-1));
  return took >= 0 && took <= BriefPoints::kMostMilliseconds ? static_cast<uint8_t>(took + 1) : uint8_t{0};
}

}  // namespace

std::optional<Seconds> recorded_duration(const Result& result) {
  const auto start = parse_time(result.started_at.value_or(""));
  const auto end = parse_time(result.finished_at.value_or(""));
  return start && end ? std::optional(end->seconds - start->seconds) : std::nullopt;
}

void BriefPoints::note(const JobKey& key, const Result& result) {
  std::vector<uint8_t>& points = milliseconds_[key.queue];
  const uint8_t took = brief_milliseconds(result);
  if (took != 0 && key.point >= points.size()) points.resize(size_t{key.point} + 1);
  if (key.point < points.size()) points[key.point] = took;
}

std::optional<Seconds> BriefPoints::duration(const JobKey& key) const {
  const auto points = milliseconds_.find(key.queue);
  if (points == milliseconds_.end() || key.point >= points->second.size() || points->second[key.point] == 0)
    return std::nullopt;
  return points->second[key.point] / 1000.0;
}

}  // namespace nightbench
