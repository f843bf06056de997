#include "formats/serving.h"

#include <cmath>

#include "core/metrics.h"
#include "core/requests.h"

namespace nightbench {

void set_load(const OfferedLoad& load, Measurement& measurement, Notes& notes) {
  measurement.set_parameter("concurrency", encode(load.concurrency));
  measurement.set_parameter("requests", encode(load.requests));
  measurement.set_parameter("duration", encode(load.duration));
  if (!load.request_rate) {
    // With a cap it is a closed loop, which has no rate.
    if (load.is_unpaced && !load.concurrency) measurement.set_parameter("request_rate", "inf");
    return;
  }
  measurement.set_parameter("request_rate", *load.request_rate);
  const bool is_poisson = load.arrivals == "gamma" && load.burstiness == 1;
  measurement.set_parameter("arrivals", is_poisson ? Json("poisson") : encode(load.arrivals));
  if (load.arrivals == "gamma" && !is_poisson)
    measurement.set_parameter("burstiness", encode(load.burstiness));
  if (load.concurrency)
    notes.insert(
        "its ttft and e2el leave out any wait under the cap on concurrency, which nightbench's own include");
}

void judge_requests(double failed, double sent, Measurement& measurement, Notes& notes) {
  if (sent > 0) measurement.add_figure("error_rate", "", failed / sent);
  if (measurement.result.status != Status::ok) return;
  if (const auto cause = too_many_failed(failed, sent)) {
    measurement.fail(Status::failed, *cause);
  } else if (sent == 0) {
    measurement.fail(Status::failed, "no request was completed");
  } else if (failed > 0) {
    notes.insert("some requests failed, and the figures are of the rest: see the metric completed");
  }
}

void count_requests(std::optional<double> completed, double failed, Measurement& measurement, Notes& notes) {
  measurement.add_figure("completed", "", completed);
  measurement.add_figure("failed", "", failed);
  if (completed || failed > 0) judge_requests(failed, completed.value_or(0) + failed, measurement, notes);
}

void set_random_workload(std::optional<double> prompt_len, std::optional<double> new_tokens,
                         Measurement& measurement) {
  measurement.set_parameter("workload", "random");
  measurement.set_parameter("prompt_len", encode(prompt_len));
  measurement.set_parameter("new_tokens", encode(new_tokens));
}

void note_other_prompt_length(const Measurement& measurement, Notes& notes) {
  constexpr double kMostOff = 0.05;
  const auto asked = lookup(measurement.result.params, "prompt_len");
  const auto counted_tokens = trial_value(measurement.result, "prompt_tokens");
  if (asked && counted_tokens && std::abs(*counted_tokens - asked->number()) > kMostOff * asked->number())
    notes.insert(
        "its prompts were over 5% off prompt_len, as a chat template makes them: see the metric "
        "prompt_tokens");
}

void add_distribution(const std::string& metric, MetricSummary summary,
                      const std::function<std::optional<double>(const std::string&)>& percentile,
                      Measurement& measurement) {
  summary.p95 = percentile("p95");
  measurement.summary(metric, summary.unit) = summary;
  // Only the tails of times are of interest, and each is a column in a query.
  if (summary.unit != "s") return;
  for (const int rank : Percentile::kRanks)
    measurement.add_figure(fmt::format("{}.p{}", metric, rank), summary.unit,
                           percentile(fmt::format("p{}", rank)));
}

}  // namespace nightbench
