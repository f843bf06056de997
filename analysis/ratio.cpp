#include "analysis/ratio.h"

#include <algorithm>
#include <cmath>
#include "base/statistics/strict_test.h"

namespace nightbench {

std::vector<TrialValue> trials_of(const PointSummary& point, const std::string& metric, Runs runs) {
  std::vector<TrialValue> trials;
  if (const auto& score = point.quality; score && score->windows.contains(metric)) {
    for (const double mean : score->windows.at(metric))
      trials.push_back({metric == kQualityPerplexity ? std::exp(mean) : mean,
                        {fmt::format("{} {}", score->reference, trials.size())}});
    return trials;
  }
  for (const ResultRow& row : point.ok) {
    const auto found = row.metrics.find(metric);
    if (found == row.metrics.end() || found->second.unit != point.figures.at(metric).unit) continue;
    std::vector<double> values = {found->second.median};
    for (const auto& run : row.traits.discarded) {
      if (runs == Runs::with_discarded && run.contains(metric)) values.push_back(run.at(metric));
    }
    trials.push_back({median(std::move(values)), row.pair_id});
  }
  return trials;
}

Ratio::Ratio(const std::vector<TrialValue>& base, const std::vector<TrialValue>& candidate, Better better)
    : better_(better) {
  const auto all = [&](const auto& holds) {
    return std::ranges::all_of(base, holds, &TrialValue::value) &&
           std::ranges::all_of(candidate, holds, &TrialValue::value);
  };
  const bool constant = all([&](double value) { return value == base.front().value; });
  if (!constant && !all([](double value) { return value > 0; })) return;
  const auto cost = [&](const TrialValue& trial) {
    return constant ? 0 : (better == Better::lower ? 1 : -1) * std::log(trial.value);
  };
  std::map<PairId, double> waiting;
  std::vector<double> base_costs;
  for (const TrialValue& trial : base) {
    base_costs.push_back(cost(trial));
    if (!trial.pair.empty()) waiting[trial.pair] = cost(trial);
  }
  std::vector<double> candidate_costs;
  std::vector<double> differences;
  for (const TrialValue& trial : candidate) {
    candidate_costs.push_back(cost(trial));
    if (const auto partner = waiting.extract(trial.pair))
      differences.push_back(cost(trial) - partner.mapped());
  }
  if (2 * differences.size() >= std::min(base.size(), candidate.size())) pairs_ = differences.size();
  if (pairs_ == 0) base_ = base_costs;
  candidate_ = pairs_ > 0 ? differences : candidate_costs;
  cost_ = pairs_ > 0 ? Shift::of_pairs(std::move(differences))
                     : Shift::between(base_costs, std::move(candidate_costs));
}

std::optional<double> Ratio::estimate() const {
  if (!cost_) return std::nullopt;
  return std::exp(better_ == Better::lower ? cost_->estimate() : -cost_->estimate());
}

std::optional<Interval> Ratio::interval() const {
  const auto cost = cost_ ? cost_->interval() : std::nullopt;
  if (!cost) return std::nullopt;
  return better_ == Better::lower ? Interval{std::exp(cost->low), std::exp(cost->high)}
                                  : Interval{std::exp(-cost->high), std::exp(-cost->low)};
}

Verdict Ratio::verdict(double margin) const {
  const auto cost = cost_ ? cost_->interval() : std::nullopt;
  if (!cost) return Verdict::inconclusive;
  if (std::max(-cost->low, cost->high) <= std::log1p(margin)) return Verdict::same;
  if (cost->low > 0) return Verdict::slower;
  return cost->high < 0 ? Verdict::faster : Verdict::inconclusive;
}

double Ratio::p_slower_than(double slowdown) const {
  return cost_ ? cost_->p_above(std::log1p(slowdown)) : 1;
}

double Ratio::strict_p(Verdict claim, double slowdown) const {
  if (least_p() > Gate::kLevel) return 1;
  const double bound = std::log1p(slowdown);
  if (pairs_ == 0)
    return claim == Verdict::slower ? strict_p_above(base_, candidate_, bound)
                                    : strict_p_above(candidate_, base_, bound);
  std::vector<double> differences = candidate_;
  for (double& difference : differences) difference *= claim == Verdict::slower ? 1 : -1;
  return strict_p_above(std::move(differences), bound);
}

Gate judge_gate(std::span<const Ratio> rows, double slowdown) {
  Gate gate;
  std::vector<double> p_values;
  for (const Ratio& row : rows) {
    p_values.push_back(row.strict_p(Verdict::slower, slowdown));
    gate.blind.push_back(row.least_p() > Gate::kLevel);
  }
  for (const double p : holm_adjusted(p_values)) gate.fired.push_back(p <= Gate::kLevel);
  return gate;
}

}  // namespace nightbench
