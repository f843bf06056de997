#include "core/requests.h"

#include <fmt/format.h>
#include <algorithm>

namespace nightbench {

std::optional<std::string> too_many_failed(double failed, double sent) {
  constexpr double kMostErrorRate = 0.01;
  if (failed <= kMostErrorRate * sent) return std::nullopt;
  return fmt::format("{} of {} requests failed", failed, sent);
}

std::optional<std::string> too_many_failed(const Result& result) {
  const auto figure = [&](const char* name) {
    return lookup(result.summaries, name).value_or(MetricSummary{}).central();
  };
  const auto completed = figure("completed");
  if (result.status != Status::ok || !completed || !figure("request_throughput")) return std::nullopt;
  double sent = *completed + figure("failed").value_or(0);
  // A command's parameters are its sweep's, and need not mean what the tool's do.
  if (const auto asked = result.params.find("num_prompts");
      result.origin && asked != result.params.end() && asked->second.is_number())
    sent = std::max(sent, asked->second.number());
  return too_many_failed(sent - *completed, sent);
}

}  // namespace nightbench
