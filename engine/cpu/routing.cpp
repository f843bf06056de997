#include "engine/cpu/routing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace nightbench {

double Routing::bytes_needed(const ModelConfig& config, const Settings& settings) {
  if (!config.experts) return 0;
  return static_cast<double>(settings.batch) * static_cast<double>(settings.prompt_len) *
         static_cast<double>(config.experts->kept *
                             (sizeof(Visit) + config.experts->layers * sizeof(int32_t)));
}

Routing::Routing(const ModelConfig& config, const Settings& settings, const Kernels& kernels)
    : kernels_(kernels), width_(config.hidden) {
  const ExpertsConfig own = config.experts.value_or(ExpertsConfig{});
  const size_t routes = settings.batch * settings.prompt_len * own.kept;
  const size_t experts = std::max(own.count, settings.budget > 0 ? config.refinement->experts : 0);
  visits_.resize(std::max(routes, settings.batch * settings.computed_experts));
  starts_.resize(experts + 1);
  left_.resize(experts);
  visited_.reserve(experts);
  chosen_.resize(own.layers * routes);  // which touches its pages
  chosen_.clear();
}

void Routing::choose_for_row(const RouteRule& rule, const float* scores, const float* gains,
                             std::span<Visit> visits) {
  // NaN counts as very low, so that every expert is chosen at most once.
  std::transform(scores, scores + rule.experts, left_.begin(),
                 [](float score) { return std::fmax(score, std::numeric_limits<float>::lowest()); });
  for (Visit& visit : visits) {
    visit.expert = kernels_.argmax(left_.data(), rule.experts);
    left_[visit.expert] = -std::numeric_limits<float>::infinity();
    visit.route = starts_[visit.expert + 1]++;
  }
  const float best = scores[visits.front().expert];
  float sum = rule.renormalizes ? 0 : kernels_.exponentiate(left_.data(), rule.experts, best);
  for (Visit& visit : visits.first(kept_)) sum += visit.weight = std::exp(scores[visit.expert] - best);
  for (Visit& visit : visits.first(kept_)) visit.weight *= (gains != nullptr ? gains[visit.expert] : 1) / sum;
}

void Routing::choose(const RouteRule& rule, std::optional<size_t> layer, Rows scores, const float* gains,
                     size_t rows) {
  kept_ = rule.kept;
  computed_ = rule.computed;
  const std::span<Visit> visits = std::span(visits_).first(rows * computed_);
  std::ranges::fill(starts_, 0);
  for (size_t row = 0; row < rows; ++row)
    choose_for_row(rule, scores.row(row), gains, visits.subspan(row * computed_, computed_));
  visited_.clear();
  for (size_t expert = 0; expert < rule.experts; ++expert) {
    if (starts_[expert + 1] > 0) visited_.push_back(expert);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (Visit& visit : visits) visit.route += starts_[visit.expert];
  if (!layer) return;
  if (layer == 0U) {
    chosen_.clear();
    layer_experts_ = 0;
  }
  for (const Visit& visit : visits) chosen_.push_back(static_cast<int32_t>(visit.expert));
  layer_experts_ += visited_.size();
}

void Routing::spread(Rows in, Rows out, size_t row) const {
  for (const Visit& visit : std::span(visits_).subspan(row * computed_, computed_))
    std::copy_n(in.row(row), width_, out.row(visit.route));
}

void Routing::combine(Rows in, Rows out, size_t row) const {
  for (const Visit& visit : std::span(visits_).subspan(row * computed_, kept_))
    kernels_.blend(in.row(visit.route), out.row(row), width_, visit.weight, 1);
}

}  // namespace nightbench
