#pragma once

// What the readers of serving benchmarks share, so that their results mean what those of `engine: server` do.
// See docs/serving.md for those definitions.

#include <functional>
#include <optional>
#include <string>

#include "formats/measurement.h"

namespace nightbench {

// The load that a tool was told to send, as far as its file says.
struct OfferedLoad {
  std::optional<double> concurrency{};
  std::optional<double> request_rate{};
  std::optional<std::string> arrivals{};  // poisson, constant or gamma
  std::optional<double> burstiness{};
  std::optional<double> requests{};
  std::optional<double> duration{};
  bool is_unpaced = false;  // each request is sent as soon as `concurrency` allows
};

void set_load(const OfferedLoad& load, Measurement& measurement, Notes& notes);

// Adds `error_rate`, and fails the result if too many requests failed for its figures to be trusted.
void judge_requests(double failed, double sent, Measurement& measurement, Notes& notes);

// Adds the figures `completed` and `failed`, and judges them.
void count_requests(std::optional<double> completed, double failed, Measurement& measurement, Notes& notes);

void set_random_workload(std::optional<double> prompt_len, std::optional<double> new_tokens,
                         Measurement& measurement);
// Our prompt_len includes a chat template, and other tools add one to theirs. This says so where it shows.
void note_other_prompt_length(const Measurement& measurement, Notes& notes);

// Adds a tool's summary of a metric over requests, and those of our percentiles that `percentile` has, which
// it is asked for as "p99".
void add_distribution(const std::string& metric, MetricSummary summary,
                      const std::function<std::optional<double>(const std::string&)>& percentile,
                      Measurement& measurement);

// Returns the lines of a Document::Kind::serving_summary under the keys that they have in the tool's JSON. A
// figure whose label is not known is added to the measurement.
Json serving_summary_as_json(const Json& lines, Measurement& measurement, Notes& notes);

}  // namespace nightbench
