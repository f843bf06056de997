#include "core/serving/load_params.h"

#include <algorithm>
#include <cmath>

#include "core/known_params.h"

namespace nightbench {

const std::vector<Parameter>& load_parameters() {
  using enum ParameterType;
  static const std::vector<Parameter> table = {
      {"api", choice, "auto", 0, 0, all_names<Api>()},
      {"concurrency", count, std::nullopt, 1, kMaxOpenRequests},
      {"request_rate", amount, std::nullopt, 0, 100'000, {"max"}},
      {"arrivals", choice, "poisson", 0, 0, all_names<Arrivals>()},
      {"burstiness", amount, 1, 0, 1000},
      {"requests", count, std::nullopt, 1, kMaxRequests},
      {"duration", ParameterType::duration},
      {"workload", text, "random"},
      {"length_spread", share, 0},
      {"shared_prefix", count, 0, 0, kMaxTokens},
      {"max_conversation_len", count, 2048, 1, kMaxTokens},
      {"slo", text},
      {"slo_share", share, 0.99},
      {"max_error_rate", share, 0.01},
      {"stall_timeout", ParameterType::duration, 120},
      {"keep_replies", flag, false},
  };
  return table;
}

LoadParams::LoadParams(const Params& params) {
  const Params complete = with_defaults(params);
  const KnownParams known(complete);
  const auto count = [&](const char* name) { return static_cast<size_t>(param(complete, name).integer()); };
  const auto number = [&](const char* name) { return param(complete, name).number(); };
  api = choice<Api>(complete, "api");
  if (complete.contains("concurrency")) concurrency = count("concurrency");
  finds_max_rate = spelled(complete, "request_rate") == "max";
  if (complete.contains("request_rate") && !finds_max_rate) request_rate = number("request_rate");
  arrivals = choice<Arrivals>(complete, "arrivals");
  burstiness = number("burstiness");
  if (complete.contains("requests")) requests = count("requests");
  if (complete.contains("duration")) duration = number("duration");
  warmup = known.warmup;
  prompt_len = known.prompt_len;
  new_tokens = known.new_tokens;
  length_spread = number("length_spread");
  shared_prefix = count("shared_prefix");
  max_conversation_len = count("max_conversation_len");
  seed = known.seed;
  if (complete.contains("slo")) slo.emplace(spelled(complete, "slo"));
  slo_share = number("slo_share");
  max_error_rate = number("max_error_rate");
  stall_timeout = number("stall_timeout");
  keep_replies = param(complete, "keep_replies").flag();
}

size_t LoadParams::requests_for(std::optional<double> rate, size_t closed_loop) const {
  constexpr double kFewest = 100;  // for a 99th percentile
  constexpr double kRounds = 10;   // seconds of an open loop, or requests for each client of a closed one
  double count = static_cast<double>(requests.value_or(kMaxRequests));
  if (duration && rate) count = std::min(count, std::max(1.0, std::round(*rate * *duration)));
  if (!duration && !requests)
    count = std::min(count, std::max(kFewest, kRounds * rate.value_or(static_cast<double>(closed_loop))));
  return static_cast<size_t>(count);
}

}  // namespace nightbench
