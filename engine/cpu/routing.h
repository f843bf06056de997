#pragma once

#include <vector>

#include "engine/cpu/kernels.h"
#include "engine/model/settings.h"

namespace nightbench {

// Which experts each sequence visits in one refinement pass (docs/engines.md#adaptive-compute). A route is
// one such visit. Routes are numbered expert by expert, so that each expert's routes are consecutive rows.
class Routing {
 public:
  Routing(const ModelConfig& config, const Settings& settings);

  // Chooses each sequence's experts by `scores`, and copies its row of `in` to its routes in `out`.
  void route(Rows scores, Rows in, Rows out, size_t sequences);
  // Adds the outputs of each sequence's best Settings::kept_experts routes, weighted, to its row of `out`.
  void combine(Rows in, Rows out, size_t sequences) const;

  size_t experts() const { return experts_; }
  size_t first_route(size_t expert) const { return starts_[expert]; }
  size_t routes(size_t expert) const { return starts_[expert + 1] - starts_[expert]; }

 private:
  struct Visit {
    size_t expert = 0;
    size_t route = 0;
    float weight = 0;
  };

  size_t experts_;
  size_t width_;
  size_t kept_;
  size_t computed_;
  std::vector<Visit> visits_;  // [sequence][expert], best first
  std::vector<size_t> starts_;
};

}  // namespace nightbench
