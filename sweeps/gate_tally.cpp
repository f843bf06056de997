#include "sweeps/gate_tally.h"

#include <cmath>

#include "core/metrics.h"

namespace nightbench {
namespace {

double share_that_failed(const std::map<int, GateTrial>& trials) {
  double failed = 0;
  double run = 0;
  for (const auto& [number, trial] : trials) {
    if (trial.status == Status::skipped || trial.status == Status::cancelled) continue;
    ++run;
    failed += trial.status == Status::ok ? 0 : 1;
  }
  return failed / std::max(run, 1.0);
}

bool has_wrong_output(const std::map<int, GateTrial>& trials) {
  return std::ranges::any_of(trials,
                             [](const auto& entry) { return entry.second.status == Status::wrong_output; });
}

// As a logarithm. A figure of zero is as far from any other as can be.
double cost_difference(double base, double candidate, Better better) {
  constexpr double kFar = 50;
  const double rise = base == candidate           ? 0
                      : base > 0 && candidate > 0 ? std::log(candidate / base)
                      : candidate > base          ? kFar
                                                  : -kFar;
  return better == Better::lower ? rise : -rise;
}

}  // namespace

void GateTally::add(const std::string& hardware_class, uint32_t point, int trial, GateTrial figures) {
  classes_.insert(hardware_class);
  trials_[{hardware_class, plan_->pair_of(point)}][point][trial] = std::move(figures);
}

std::vector<std::string> GateTally::gated_metrics(uint32_t base, const Trials& trials) const {
  if (const auto& named = plan_->definition().gate.value().metrics; !named.empty()) return named;
  const auto measured =
      std::ranges::find_if(trials, [](const auto& entry) { return entry.second.status == Status::ok; });
  if (measured == trials.end()) return {};
  const auto& figures = measured->second.figures;
  const auto own = point_metrics_of(plan_->params(base));
  for (std::vector<std::string> names : {own ? own->guarded : std::vector<std::string>(),
                                         {"decode.throughput", "prefill.throughput"},
                                         {"decode.latency", "prefill.latency"}}) {
    std::erase_if(names, [&](const std::string& name) { return !figures.contains(name); });
    if (!names.empty()) return names;
  }
  std::vector<std::string> names;
  for (const auto& [name, figure] : figures) {
    if (kind_of(name, figure.unit) != MetricKind::other && name != "wall.latency") names.push_back(name);
  }
  return names.empty() ? std::vector<std::string>{"wall.latency"} : names;
}

void GateTally::judge(GateRow& row, const Trials& base, const Trials& candidate, size_t metrics) const {
  std::vector<double> differences;
  for (const auto& [number, trial] : candidate) {
    const auto after = lookup(trial.figures, row.metric);
    const auto before = base.contains(number) ? lookup(base.at(number).figures, row.metric) : std::nullopt;
    if (before && after && after->better && before->unit == after->unit)
      differences.push_back(cost_difference(before->value, after->value, *after->better));
  }
  row.pairs = differences.size();
  row.verdict = differences.empty() ? GateVerdict::unmeasured : GateVerdict::undecided;
  if (differences.empty()) return;
  row.ratio = std::exp(median(differences));
  const double limit = std::log1p(plan_->definition().gate.value().slowdown);
  // Any row can fail the gate, so they share the level. To pass, each must, so each has all of it.
  const auto rows = static_cast<double>((plan_->size() - plan_->pairs()) * metrics * classes());
  const auto strict = median_sequence_at(differences, kLevel / rows);
  row.could_fail = strict.has_value();
  const auto own = median_sequence(differences);
  if (own) row.interval = Interval{std::exp(own->low), std::exp(own->high)};
  if (strict && strict->low > limit) {
    row.verdict = GateVerdict::slower;
  } else if (own && own->high <= limit) {
    row.verdict = GateVerdict::passes;
  }
}

std::vector<GateRow> GateTally::rows_of(const PairKey& pair) const {
  constexpr double kMostMoreFailures = 0.2;
  const auto& points = trials_.at(pair);
  const SweepDefinition& sweep = plan_->definition();
  const auto base = std::ranges::find_if(points, [&](const auto& entry) {
    return spelled(plan_->params(entry.first), sweep.pair_on.value()) == sweep.gate.value().base;
  });
  std::vector<GateRow> rows;
  if (base == points.end()) return rows;
  const std::vector<std::string> metrics = gated_metrics(base->first, base->second);
  for (const auto& [point, trials] : points) {
    if (point == base->first) continue;
    const GateRow blank{pair.first, base->first, point};
    if (share_that_failed(trials) > share_that_failed(base->second) + kMostMoreFailures ||
        (has_wrong_output(trials) && !has_wrong_output(base->second))) {
      rows.emplace_back(blank).verdict = GateVerdict::broken;
      continue;
    }
    if (metrics.empty()) rows.emplace_back(blank).verdict = GateVerdict::unmeasured;
    for (const std::string& metric : metrics) {
      rows.emplace_back(blank).metric = metric;
      judge(rows.back(), base->second, trials, metrics.size());
    }
  }
  return rows;
}

}  // namespace nightbench
