#pragma once

#include <vector>

#include "engine/cpu/kernels.h"
#include "engine/model/settings.h"

namespace nightbench {

// Which experts each row visits, in the last Route that ran. A route is one such visit. Routes are numbered
// expert by expert, so that each expert's routes are consecutive rows.
class Routing {
 public:
  Routing(const ModelConfig& config, const Settings& settings, const Kernels& kernels);
  static double bytes_needed(const ModelConfig& config, const Settings& settings);

  // Chooses each row's experts. `gains` may be null.
  void choose(const RouteRule& rule, std::optional<size_t> layer, Rows scores, const float* gains,
              size_t rows);
  // Copies a row of `in` to its routes in `out`.
  void spread(Rows in, Rows out, size_t row) const;
  // Adds the outputs of a row's kept routes, weighted, to its row of `out`.
  void combine(Rows in, Rows out, size_t row) const;

  // The experts that have a route.
  std::span<const size_t> visited() const { return visited_; }
  size_t first_route(size_t expert) const { return starts_[expert]; }
  size_t routes(size_t expert) const { return starts_[expert + 1] - starts_[expert]; }

  // Of the model's layers in the last step: see Session::chosen_experts() and StepWork::layer_experts.
  const std::vector<int32_t>& chosen() const { return chosen_; }
  size_t layer_experts() const { return layer_experts_; }

 private:
  struct Visit {
    size_t expert = 0;
    size_t route = 0;
    float weight = 0;
  };

  void choose_for_row(const RouteRule& rule, const float* scores, const float* gains,
                      std::span<Visit> visits);

  const Kernels& kernels_;
  size_t width_;
  size_t kept_ = 0;
  size_t computed_ = 0;
  std::vector<Visit> visits_;  // [row][computed], best first
  std::vector<size_t> starts_;
  std::vector<size_t> visited_;
  std::vector<float> left_;  // one row's scores, without those that are taken
  std::vector<int32_t> chosen_;
  size_t layer_experts_ = 0;
};

}  // namespace nightbench
