#include "analysis/sensitivity.h"

#include <cmath>
#include <numbers>

#include "analysis/filter.h"
#include "analysis/percentiles.h"
#include "analysis/ratio.h"
#include "analysis/verdicts.h"
#include "base/random.h"
#include "sweeps/gate_tally.h"

namespace nightbench {
namespace {

// Prefill and decode.
constexpr size_t kUsualMetrics = 2;

double standard_normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(random.fraction()));
  return radius * std::cos(2 * std::numbers::pi * random.fraction());
}

std::optional<EarlierNoise> noise_of(Sqlite& database, const SweepDefinition& sweep,
                                     const std::string& filter) {
  constexpr size_t kMostResults = 2000;
  std::vector<ResultRow> rows = Filter(database, filter).newest(database, kMostResults).rows;
  std::vector<std::string> named = sweep.named_metrics();
  add_percentiles(database, rows, named);
  std::map<SweepId, std::vector<ResultRow>> by_sweep;
  for (ResultRow& row : rows) by_sweep[row.sweep_id].push_back(std::move(row));
  EarlierNoise noise;
  std::vector<std::vector<double>> groups;
  for (auto& entry : by_sweep) {
    for (const PointSummary& point : summarize_points(std::move(entry.second))) {
      if (named.empty()) named = followed_metrics(point);
      if (named.empty() || !point.figures.contains(named.front()) || is_scored_metric(named.front()))
        continue;
      std::vector<double>& logs = groups.emplace_back();
      for (const TrialValue& trial : trials_of(point, named.front())) {
        if (trial.value > 0) logs.push_back(std::log(trial.value));
      }
      noise.results += logs.size();
    }
  }
  const auto deviation = pooled_deviation(groups);
  return deviation ? std::optional(EarlierNoise{named.front(), *deviation, noise.results}) : std::nullopt;
}

// `shift` is in deviations of one trial, beyond the gate's limit.
bool gate_fires(const Plan& plan, double shift, Random& random) {
  constexpr size_t kMostSimulated = 200;
  const SweepDefinition& sweep = plan.definition();
  const size_t metrics = sweep.gate.value().metrics.empty() ? kUsualMetrics : sweep.gate->metrics.size();
  const double level = GateTally::kLevel / static_cast<double>((plan.size() - plan.pairs()) * metrics);
  size_t within_limit = 0;
  for (size_t pairs = 1; pairs <= std::min(sweep.most_trials(), kMostSimulated); ++pairs) {
    within_limit += shift + std::numbers::sqrt2 * standard_normal(random) <= 0 ? 1U : 0U;
    if (pairs < std::min(sweep.trials, kMostSimulated)) continue;
    if (within_limit < sequence_depth(pairs, level)) return true;
    if (pairs - within_limit < sequence_depth(pairs, GateTally::kLevel)) return false;
  }
  return false;
}

bool verdict_is_slower(const Plan& plan, double shift, Random& random) {
  constexpr size_t kMostSimulated = 20;
  constexpr double kAnyDeviation = 0.01;
  const size_t trials = std::min(plan.definition().trials, kMostSimulated);
  shift *= std::sqrt(static_cast<double>(plan.definition().trials) / static_cast<double>(trials));
  const auto side = [&](double middle) {
    std::vector<TrialValue> values(trials);
    for (TrialValue& trial : values)
      trial.value = std::exp(kAnyDeviation * (middle + standard_normal(random)));
    return values;
  };
  const std::vector<TrialValue> before = side(0);
  return Ratio(before, side(shift), Better::lower).strict_p(Verdict::slower) <=
         kLevelOfAll / static_cast<double>(plan.size() * kUsualMetrics);
}

}  // namespace

std::optional<EarlierNoise> earlier_noise(Sqlite& database, const Plan& plan) {
  constexpr size_t kMostPointsNamed = 50;
  const Transaction snapshot(database);
  if (auto noise =
          noise_of(database, plan.definition(), "sweep_name = " + quoted_for_filter(plan.definition().name)))
    return noise;
  std::vector<std::string> conditions;
  for (size_t point = 0; point < std::min(plan.size(), kMostPointsNamed); ++point)
    conditions.push_back("point_id = " + quoted_for_filter(plan.id(point).text));
  return noise_of(database, plan.definition(), join(conditions, " or "));
}

std::optional<double> detectable_slowdown(const Plan& plan, double deviation) {
  const auto& gate = plan.definition().gate;
  const int runs = gate ? 1000 : 300;
  const auto is_found = [&](double shift) {
    Random random(0);
    int found = 0;
    for (int run = 0; run < runs; ++run)
      found += (gate ? gate_fires : verdict_is_slower)(plan, shift, random) ? 1 : 0;
    return 5 * found >= 4 * runs;
  };
  Interval shift{0, 64};
  if (!is_found(shift.high)) return std::nullopt;
  while (shift.high - shift.low > 0.05) {
    const double middle = (shift.low + shift.high) / 2;
    (is_found(middle) ? shift.high : shift.low) = middle;
  }
  return (1 + (gate ? gate->slowdown : 0)) * std::exp(shift.high * deviation) - 1;
}

}  // namespace nightbench
