#include "analysis/summary.h"

#include <algorithm>
#include <array>

#include "core/engine.h"

namespace nightbench {
namespace {

void set_quality_figures(PointSummary& point) {
  if (!point.quality) return;
  std::erase_if(point.figures, [](const auto& entry) { return is_scored_metric(entry.first); });
  for (const std::string& metric : keys_of(point.quality->windows))
    point.figures[metric] = {"", point.trials(), point.quality->value(metric),
                             point.quality->interval(metric), better_for(metric, "")};
}

bool is_the_agents(const std::string& metric) {
  return metric == "wall.latency" || metric == "peak_memory_bytes";
}

std::vector<std::string> measured_among(std::vector<std::string> names, const PointSummary& point) {
  std::erase_if(names, [&](const std::string& name) { return !point.figures.contains(name); });
  return names;
}

// What the point's engine is known by, the most important first; by default the speeds of decode and prefill.
// A time stands in for a speed that is missing, as it is for a command that does not say how many tokens it
// worked on.
std::vector<std::string> engine_metrics(const PointSummary& point) {
  static const std::vector<std::string> phases = {"decode.throughput", "prefill.throughput"};
  if (const auto chosen = point_metrics_of(point.example.params)) return measured_among(chosen->shown, point);
  const EngineDescriptor* engine = find_engine(point.example.params);
  std::vector<std::string> names;
  for (std::string name :
       engine != nullptr && !engine->main_metrics.empty() ? engine->main_metrics : phases) {
    if (!point.figures.contains(name) && name.ends_with(".throughput"))
      name = name.substr(0, name.rfind('.')) + ".latency";
    if (point.figures.contains(name)) names.push_back(name);
  }
  return names;
}

// Of a point that has none of those: first the ones that other tools are known by, then speeds and latencies.
std::vector<std::string> own_metrics(const PointSummary& point) {
  if (!engine_metrics(point).empty()) return {};
  const bool imported = point.example.is_import();
  std::vector<std::string> names;
  for (const auto& entry : point.figures) {
    if ((!is_the_agents(entry.first) || (imported && entry.first == "wall.latency")) &&
        entry.first != "quality.logit_error" &&
        (find_metric(entry.first) == nullptr || !entry.first.starts_with("cost.")))
      names.push_back(entry.first);
  }
  constexpr auto kBestKnown = spellings("generate.throughput", "output_throughput", "tokens_per_second",
                                        "total_token_throughput", "generate.latency", "per_token.latency",
                                        "forward.latency", "real_time", "ttft", "wall.latency");
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    return std::pair(std::ranges::find(kBestKnown, name),
                     kind_of(name, point.figures.at(name).unit) == MetricKind::other);
  });
  return names;
}

const Value* parameter_of(const PointSummary& point, const std::string& name) {
  return point.example.params.contains(name) ? &point.example.params.at(name) : nullptr;
}

}  // namespace

PointSummary pool_results(const Rows& rows) {
  PointSummary point;
  std::map<std::string, std::vector<double>> values;
  std::map<std::string, std::vector<double>> discarded;
  std::vector<std::pair<double, std::string>> times;
  bool has_failure = false;
  Rows::Indices ok;
  Rows::Item example;
  for (uint32_t index = 0; index < rows.size(); ++index) {
    const Rows::Item item = rows.at(index);
    const ResultRow& row = *item;
    if (row.is_ok() || (ok.empty() && (!was_called_off(row) || !has_failure))) example = item;
    ++point.statuses[row.status];
    point.discarded += row.traits.discarded.size();
    if (!row.is_ok()) {
      if (!was_called_off(row) || !has_failure) point.error = row.error;
      has_failure = has_failure || !was_called_off(row);
      continue;
    }
    ok.push_back(index);
    // Trials only carry copies of a score, and an older one may have had another reference.
    const auto& score = row.traits.quality;
    if (score && (!point.quality || point.quality->windows.empty() || !score->windows.empty()))
      point.quality = score;
    point.adaptive = point.adaptive || row.adaptive;
    const auto time = row.metrics.find(row.metrics.contains("e2el") ? "e2el" : "generate.latency");
    times.emplace_back(time == row.metrics.end() ? 0 : time->second.median, row.id.text);
    for (const Flag flag : row.flags) point.flags.insert(name_of(flag));
    for (const auto& [name, metric] : row.metrics) {
      // An engine that changed a metric's unit has started it afresh.
      if (std::exchange(point.figures[name].unit, metric.unit) != metric.unit)
        values[name] = discarded[name] = {};
      values[name].push_back(metric.median);
      point.figures[name].has_too_few_samples |= metric.has_too_few_samples;
      if (values[name].size() == 1 || !row.traits.better.empty())
        point.figures[name].better = row.better(name);
      for (const auto& run : row.traits.discarded) {
        if (run.contains(name)) discarded[name].push_back(run.at(name));
      }
    }
  }
  for (auto& [name, figure] : point.figures) {
    const std::vector<double>& kept = values[name];
    figure = {figure.unit,
              kept.size(),
              median(kept),
              (point.adaptive ? median_sequence : median_interval)(kept),
              figure.better,
              std::nullopt,
              figure.has_too_few_samples};
    std::vector<double>& all = discarded[name];
    if (all.empty()) continue;
    all.insert(all.end(), kept.begin(), kept.end());
    figure.with_discarded = median(all);
  }
  point.ok = rows.picked(std::move(ok));
  set_quality_figures(point);
  std::ranges::sort(times);
  if (!times.empty()) point.typical = {times[times.size() / 2].second};
  point.example = *example;
  return point;
}

bool parameter_less(const std::string& name, const Value* a, const Value* b) {
  if (a == nullptr || b == nullptr) return a == nullptr && b != nullptr;
  const Parameter* known = find_parameter(name);
  if (known == nullptr || known->choices.empty()) return value_less(*a, *b);
  return std::ranges::find(known->choices, a->spelled()) < std::ranges::find(known->choices, b->spelled());
}

Points::Indices parameter_order(const Points& points) {
  Points::Indices order(points.size());
  std::iota(order.begin(), order.end(), 0U);
  if (points.size() < 2) return order;
  struct Key {
    std::vector<std::optional<Value>> values;  // by name
    ClassId hardware_class;
    std::optional<int64_t> commit_number;
  };
  const std::vector<std::string> names = varying_parameters(points);
  const std::vector<Key> keys = mapped(points, [&](const PointSummary& point) {
    return Key{mapped(names, [&](const std::string& name) { return lookup(point.example.params, name); }),
               point.example.hardware_class, point.example.commit_number};
  });
  const auto key_less = [&](const Key& a, const Key& b) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i] == "commit" && a.commit_number != b.commit_number)
        return a.commit_number < b.commit_number;
      const Value* first = a.values[i] ? &*a.values[i] : nullptr;
      const Value* second = b.values[i] ? &*b.values[i] : nullptr;
      if (parameter_less(names[i], first, second)) return true;
      if (parameter_less(names[i], second, first)) return false;
    }
    return std::tie(a.hardware_class, a.commit_number) < std::tie(b.hardware_class, b.commit_number);
  };
  std::ranges::stable_sort(order, [&](uint32_t a, uint32_t b) { return key_less(keys[a], keys[b]); });
  return order;
}

std::vector<PointSummary> summarize_points(std::vector<ResultRow> results, Pooling pooling) {
  std::vector<PointSummary> pooled;
  for (const Rows& rows : group_results(std::move(results), pooling))
    pooled.push_back(pool_results(rows.loaded()));
  std::vector<PointSummary> points;
  points.reserve(pooled.size());
  for (const uint32_t index : parameter_order(pooled)) points.push_back(std::move(pooled[index]));
  return points;
}

std::vector<std::string> varying_parameters(const Points& points) {
  std::set<std::string> chosen;
  for (const PointSummary& point : points) {
    for (const auto& entry : chosen_params(point.example.params, point.example.source))
      chosen.insert(entry.first);
    chosen.insert(point.example.traits.reported.begin(), point.example.traits.reported.end());
  }
  std::map<std::string, std::set<std::pair<bool, std::string>>> values;  // up to two of each
  for (const PointSummary& point : points) {
    for (const std::string& name : chosen) {
      const Value* value = parameter_of(point, name);
      // A job that never reached a machine still says `auto` where the others say what that became.
      const bool unresolved =
          (name == "threads" || name == "device") && value != nullptr && *value == Value("auto");
      // An older record of a command has a default where a newer one has nothing.
      const bool is_unstated = value == nullptr && name == "threads" && point.example.is_of_own_code();
      if (!unresolved && !is_unstated && values[name].size() < 2)
        values[name].emplace(value != nullptr && value->is_text(), value != nullptr ? value->spelled() : "");
    }
  }
  std::erase_if(chosen, [&](const std::string& name) { return values[name].size() < 2; });
  return in_table_order(chosen);
}

void add_quality_cost(std::vector<std::string>& metrics, const Points& points) {
  const auto costs = std::to_array<std::string>(
      {"quality.logit_error", kQualityKl, kQualityPerplexity, "cost.per_million_tokens"});
  std::set<std::string> measured;
  for (const PointSummary& point : points) {
    for (const std::string& cost : costs) {
      if (point.figures.contains(cost)) measured.insert(cost);
    }
  }
  for (const std::string& cost : costs) {
    if (std::ranges::count(metrics, cost) == 0 && measured.contains(cost)) metrics.push_back(cost);
  }
}

bool share_reference(const PointSummary& a, const PointSummary& b) {
  return a.quality.value_or(QualityScore{}).reference == b.quality.value_or(QualityScore{}).reference;
}

std::string remarks_on(const PointSummary& point) {
  std::vector<std::string> parts;
  for (const auto& [status, count] : point.statuses) {
    if (status != Status::ok) parts.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  parts.insert(parts.end(), point.flags.begin(), point.flags.end());
  if (point.discarded > 0) parts.push_back(counted(point.discarded, "run") + " discarded");
  return join(parts, ", ");
}

std::vector<std::string> main_metrics(const PointSummary& point) {
  std::vector<std::string> names = engine_metrics(point);
  for (const std::string& name : own_metrics(point)) {
    const Figure& figure = point.figures.at(name);
    // How long a run lasted, or how many requests it had, is not what it is for.
    if (figure.better && !describes_run(name, figure.unit)) names.push_back(name);
  }
  if (point.figures.contains("wall.latency") && std::ranges::count(names, "wall.latency") == 0)
    names.emplace_back("wall.latency");
  return names;
}

std::vector<std::string> followed_metrics(const PointSummary& point) {
  return point_metrics_of(point.example.params) ? guarded_metrics(point, true) : main_metrics(point);
}

std::vector<std::string> guarded_metrics(const PointSummary& point, bool both_phases) {
  if (const auto chosen = point_metrics_of(point.example.params))
    return measured_among(chosen->guarded, point);
  if (both_phases && !engine_metrics(point).empty()) return engine_metrics(point);
  const std::vector<std::string> main = main_metrics(point);
  std::vector<std::string> names;
  for (const std::string& name : engine_metrics(point).empty() ? main : std::vector<std::string>()) {
    const bool counts = kind_of(name, point.figures.at(name).unit) != MetricKind::other ||
                        point.example.traits.better.contains(name);
    if (counts && !is_the_agents(name)) names.push_back(name);
  }
  return names.empty() && !main.empty() ? std::vector{main.front()} : names;
}

std::vector<std::string> headline_metrics(const Points& points) {
  constexpr size_t kMostOwnMetrics = 3;
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  std::vector<std::string> of_engines;
  for (const PointSummary& point : points) {
    for (const std::string& name : engine_metrics(point)) {
      if (std::ranges::count(of_engines, name) == 0) of_engines.push_back(name);
    }
  }
  for (const char* name : {"prefill.throughput", "prefill.latency", "decode.throughput", "decode.latency"}) {
    if (std::ranges::count(of_engines, name) > 0) add(name);
  }
  std::ranges::for_each(of_engines, add);
  add_quality_cost(names, points);
  // A few of what engines report; and what each import is known by.
  const size_t most = names.size() + kMostOwnMetrics;
  for (const bool imported : {false, true}) {
    for (const PointSummary& point : points) {
      if ((point.example.is_import()) != imported) continue;
      const std::vector<std::string> own = own_metrics(point);
      for (size_t index = 0; index < own.size() && (imported ? index == 0 : names.size() < most); ++index)
        add(own[index]);
    }
  }
  const auto is_bare = [](const PointSummary& point) {
    return !point.figures.empty() &&
           std::ranges::all_of(point.figures, [](const auto& entry) { return is_the_agents(entry.first); });
  };
  if (std::ranges::any_of(points, is_bare)) add("wall.latency");
  return names;
}

}  // namespace nightbench
