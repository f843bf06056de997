#include "core/serving/request_metrics.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "core/metrics.h"
#include "core/serving/load_params.h"

namespace nightbench {
namespace {

void add_count(std::optional<double>& total, const std::optional<int64_t>& count) {
  total = total && count ? std::optional(*total + static_cast<double>(*count)) : std::nullopt;
}

void add_serving_metric(Result& result, const SamplesEvent& samples) {
  add_samples(result.metrics, samples);
  if (samples.better && !samples.values.empty()) result.better[samples.metric] = *samples.better;
}

template <class Member>
void add_per_request(Result& result, const char* metric, const char* unit, Member member) {
  for (const bool warmup : {true, false}) {
    SamplesEvent samples{metric, unit, {}, warmup};
    for (const RequestRow& request : result.requests) {
      const std::optional value = request.*member;
      if (request.warmup == warmup && !request.error && value)
        samples.values.push_back(static_cast<double>(*value));
    }
    add_serving_metric(result, samples);
  }
}

void add_totals(Result& result, const RequestTotals& totals, const std::optional<double>& joules) {
  const auto add = [&](const char* metric, const char* unit, Better better, std::optional<double> amount,
                       double over) {
    if (amount && over > 0) add_serving_metric(result, {metric, unit, {*amount / over}, false, better});
  };
  using enum Better;
  const auto all_tokens = totals.prompt_tokens && totals.output_tokens
                              ? std::optional(*totals.prompt_tokens + *totals.output_tokens)
                              : std::nullopt;
  add("request_throughput", "requests/s", higher, totals.completed, totals.window);
  add("output_throughput", "tokens/s", higher, totals.output_tokens, totals.window);
  add("total_token_throughput", "tokens/s", higher, all_tokens, totals.window);
  add("error_rate", "", lower, totals.sent - totals.completed, totals.sent);
  add("slo_attainment", "", higher, totals.within_slo, totals.sent);
  add("goodput", "requests/s", higher, totals.within_slo, totals.window);
  add("cached_share", "", higher, totals.cached_tokens, totals.prompt_tokens.value_or(0));
  add("serving.energy", "J", lower, joules, 1);
  add("serving.efficiency", "tokens/J", higher, totals.output_tokens, joules.value_or(0));
}

std::string commonest_error(const std::vector<RequestRow>& requests) {
  std::map<std::string, size_t> counts;
  for (const RequestRow& request : requests) {
    if (request.error && !request.warmup) ++counts[*request.error];
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return most == counts.end() ? "" : most->first;
}

// Figures cover only the requests that completed, so a server that drops load would look fast.
std::optional<std::string> why_invalid(const Result& result, const RequestTotals& totals,
                                       double max_error_rate) {
  if (totals.error_rate() > max_error_rate || totals.completed == 0)
    return fmt::format("{} of {} requests failed; most often: {}", totals.sent - totals.completed,
                       totals.sent, commonest_error(result.requests));
  if (!trial_value(result, "ttft")) return "no reply had any content";
  return std::nullopt;
}

}  // namespace

RequestTotals::RequestTotals(const std::vector<RequestRow>& requests, const std::optional<Slo>& slo) {
  if (slo) within_slo = 0;
  for (const RequestRow& request : requests) {
    if (request.warmup) continue;
    ++sent;
    window = std::max(window, request.due + request.e2el.value_or(0));
    if (request.error) continue;
    ++completed;
    add_count(prompt_tokens, request.prompt_tokens);
    add_count(output_tokens, request.output_tokens);
    add_count(cached_tokens, request.cached_tokens);
    if (slo) add_count(within_slo, slo->is_met_by(request));
  }
}

std::vector<std::string> serving_metric_names() {
  return split(
      "ttft itl tpot e2el request_throughput output_throughput total_token_throughput error_rate "
      "slo_attainment goodput "
      "max_request_rate max_request_rate.upper_bound cached_share prompt_tokens output_tokens "
      "startup.latency client.lag "
      "client.max_ram client.cpu_time serving.energy serving.efficiency serving.queue_length "
      "serving.cache_use serving.vram",
      ' ');
}

void add_requests(Result& result, const RequestsEvent& event) {
  if (find_server_preset(result.params) == nullptr || is_of_black_box(result.params) ||
      !result.requests.empty())
    throw input_error("only the load generator of engine: server reports requests");
  const LoadParams load(result.params);
  result.requests = event.requests;
  for (RequestRow& request : result.requests) {
    if (load.slo) request.meets_slo = load.slo->is_met_by(request);
  }
  add_per_request(result, "ttft", "s", &RequestRow::ttft);
  add_per_request(result, "tpot", "s", &RequestRow::tpot);
  add_per_request(result, "e2el", "s", &RequestRow::e2el);
  add_per_request(result, "client.lag", "s", &RequestRow::lag);
  add_per_request(result, "prompt_tokens", "tokens", &RequestRow::prompt_tokens);
  add_per_request(result, "output_tokens", "tokens", &RequestRow::output_tokens);
  add_serving_metric(result, {"itl", "s", event.gaps});
  const RequestTotals totals(result.requests, load.slo);
  add_totals(result, totals, event.joules);
  if (result.setup) result.setup->server.insert(event.dialect.begin(), event.dialect.end());
  if (const auto reason = why_invalid(result, totals, load.max_error_rate)) {
    result.status = Status::failed;
    result.error = reason;
  }
}

}  // namespace nightbench
