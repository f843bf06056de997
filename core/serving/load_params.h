#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/serving/presets.h"
#include "core/serving/slo.h"

namespace nightbench {

NIGHTBENCH_ENUM(Arrivals, poisson, constant, gamma)

// The parameters of `engine: server` that shape the load, and leave the server as it is.
const std::vector<Parameter>& load_parameters();

// Their values for one point, each in its own type. docs/serving.md says what each means.
struct LoadParams {
  // Those that `params` lacks get their defaults. Throws an input error for a wrong value.
  explicit LoadParams(const Params& params);

  // How many requests are measured at this rate, or in a closed loop of this concurrency.
  size_t requests_for(std::optional<double> rate, size_t closed_loop) const;

  Api api;
  std::optional<size_t> concurrency;
  std::optional<double> request_rate;
  bool finds_max_rate;  // `request_rate: max`
  Arrivals arrivals;
  double burstiness;
  std::optional<size_t> requests;
  std::optional<Seconds> duration;
  std::optional<size_t> warmup;  // none is `auto`
  size_t prompt_len;
  size_t new_tokens;
  double length_spread;
  size_t shared_prefix;
  size_t max_conversation_len;
  uint64_t seed;
  std::optional<Slo> slo;
  double slo_share;
  double max_error_rate;
  Seconds stall_timeout;
  bool keep_replies;
};

}  // namespace nightbench
