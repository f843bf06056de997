#pragma once

// The one place where a server's requests become metrics. docs/serving.md defines each.

#include <optional>
#include <vector>

#include "core/events.h"
#include "core/serving/slo.h"

namespace nightbench {

// Sums over the requests that are not warm-ups.
struct RequestTotals {
  RequestTotals(const std::vector<RequestRow>& requests, const std::optional<Slo>& slo);

  double sent = 0;
  double completed = 0;
  Seconds window = 0;  // from the start of the load to its last chunk
  // Of completed requests. Each is unknown if it is for any of them.
  std::optional<double> prompt_tokens = 0, output_tokens = 0, cached_tokens = 0;
  std::optional<double> within_slo;

  double error_rate() const { return sent > 0 ? (sent - completed) / sent : 0; }
  double request_throughput() const { return window > 0 ? completed / window : 0; }
};

// The metrics that a result of `engine: server` may have, beside known_metrics().
std::vector<std::string> serving_metric_names();

// Adds the requests and their metrics to a result of `engine: server`, and fails it if too many of them
// failed. Throws an input error for a result of another engine.
void add_requests(Result& result, const RequestsEvent& event);

}  // namespace nightbench
