#include "analysis/summary.h"

#include <algorithm>

#include "core/metrics.h"

namespace nightbench {
namespace {

std::vector<std::string> pooling_key(const ResultRow& row) {
  const bool code_is_known = row.text("code_dirty") == "false" && !row.text("code_commit").empty() &&
                             (row.text("source") != kImportSource || !row.text("hardware_class").empty());
  const std::string series = row.text("series_id");
  return {series.empty() ? row.text("point_id") : series, row.text("model"), row.text("code_commit"),
          row.text("code_dirty"), code_is_known ? "" : row.text("sweep_id")};
}

bool was_called_off(const ResultRow& row) {
  return row.text("status") == "skipped" || row.text("status") == "cancelled";
}

// A trial that fails early has not said its commit or quantization, and still counts against those of its
// point that ended ok. One that was called off counts with those that failed, if none ended ok.
std::vector<std::vector<ResultRow>> group_results(std::vector<ResultRow> results) {
  using Key = std::vector<std::string>;
  const auto point_of = [](const ResultRow& row) {
    return Key{row.text("sweep_id"), row.text("point_id"), row.text("hardware_class")};
  };
  std::erase_if(results, [](const ResultRow& row) { return row.superseded; });
  std::set<Key> measured;
  std::map<Key, Key> measured_as;
  for (const ResultRow& row : results) {
    if (row.text("status") == "ok") measured_as[point_of(row)] = *measured.insert(pooling_key(row)).first;
  }
  for (const ResultRow& row : results) {
    if (row.text("status") != "ok" && !was_called_off(row))
      measured_as.try_emplace(point_of(row), pooling_key(row));
  }
  std::map<Key, size_t> places;
  std::vector<std::vector<ResultRow>> groups;
  for (ResultRow& row : results) {
    Key key = pooling_key(row);
    if (!measured.contains(key) && measured_as.contains(point_of(row))) key = measured_as.at(point_of(row));
    const size_t place = places.emplace(std::move(key), groups.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(std::move(row));
  }
  return groups;
}

PointSummary pool_results(std::vector<ResultRow>& rows) {
  PointSummary point;
  std::map<std::string, std::vector<double>> values;
  std::vector<std::pair<double, std::string>> times;
  bool has_failure = false;
  for (const ResultRow& row : rows) {
    const auto status = parse_name<Status>(row.text("status"));
    ++point.statuses[status];
    if (status != Status::ok) {
      if (!was_called_off(row) || !has_failure) point.error = row.text("error");
      has_failure = has_failure || !was_called_off(row);
      continue;
    }
    point.adaptive = point.adaptive || row.text("adaptive") == "1";
    const auto time = row.metrics.find("generate.latency");
    times.emplace_back(time == row.metrics.end() ? 0 : time->second.median, row.text("result_id"));
    for (const Value& flag : param(row.columns, "flags").list()) point.flags.insert(flag.text());
    for (const auto& [name, metric] : row.metrics) {
      // An engine that changed a metric's unit has started it afresh.
      if (std::exchange(point.figures[name].unit, metric.unit) != metric.unit) values[name].clear();
      values[name].push_back(metric.median);
    }
  }
  for (auto& [name, figure] : point.figures)
    figure = {figure.unit, values[name].size(), median(values[name]),
              (point.adaptive ? median_sequence : median_interval)(values[name])};
  std::ranges::sort(times);
  if (!times.empty()) point.typical = {times[times.size() / 2].second};
  point.example = rows.back();
  if (has_failure) point.example = *std::find_if_not(rows.rbegin(), rows.rend(), was_called_off);
  std::erase_if(rows, [](const ResultRow& row) { return row.text("status") != "ok"; });
  if (!rows.empty()) point.example = rows.back();
  point.ok = std::move(rows);
  return point;
}

bool is_the_agents(const std::string& metric) {
  return metric == "wall.latency" || metric == "peak_memory_bytes";
}

// Of a point that has none of the usual throughputs. An import's start with the one that its tool is known
// by.
std::vector<std::string> own_metrics(const PointSummary& point) {
  const bool imported = point.example.text("source") == kImportSource;
  if (point.figures.contains("prefill.throughput") ||
      (imported && point.figures.contains("decode.throughput")))
    return {};
  std::vector<std::string> names;
  for (const char* name :
       {"generate.throughput", "output_throughput", "tokens_per_second", "total_token_throughput",
        "generate.latency", "per_token.latency", "forward.latency", "real_time", "ttft", "wall.latency"}) {
    if (imported && point.figures.contains(name)) names.emplace_back(name);
  }
  for (const auto& entry : point.figures) {
    if (!is_the_agents(entry.first) && entry.first != "quality.logit_error") names.push_back(entry.first);
  }
  return names;
}

const Value* parameter_of(const PointSummary& point, const std::string& name) {
  const auto found = point.example.params.find(name);
  return found == point.example.params.end() ? nullptr : &found->second;
}

}  // namespace

bool parameter_less(const std::string& name, const Value* a, const Value* b) {
  if (a == nullptr || b == nullptr) return a == nullptr && b != nullptr;
  const Parameter* known = find_parameter(name);
  if (known == nullptr || known->choices.empty()) return value_less(*a, *b);
  return std::ranges::find(known->choices, a->spelled()) < std::ranges::find(known->choices, b->spelled());
}

std::vector<PointSummary> summarize_points(std::vector<ResultRow> results) {
  std::vector<std::vector<ResultRow>> groups = group_results(std::move(results));
  std::vector<PointSummary> points;
  std::ranges::transform(groups, std::back_inserter(points), pool_results);
  const std::vector<std::string> names = varying_parameters(points);
  std::ranges::stable_sort(points, [&](const PointSummary& a, const PointSummary& b) {
    for (const std::string& name : names) {
      if (parameter_less(name, parameter_of(a, name), parameter_of(b, name))) return true;
      if (parameter_less(name, parameter_of(b, name), parameter_of(a, name))) return false;
    }
    return a.example.text("hardware_class") < b.example.text("hardware_class");
  });
  return points;
}

std::vector<std::string> varying_parameters(const std::vector<PointSummary>& points) {
  std::set<std::string> chosen;
  for (const PointSummary& point : points) {
    for (const auto& entry : chosen_params(point.example.params, point.example.text("source")))
      chosen.insert(entry.first);
  }
  std::erase_if(chosen, [&](const std::string& name) {
    // A job that never reached a machine still says `auto` where the others say what that became.
    std::set<std::pair<bool, std::string>> values;
    for (const PointSummary& point : points) {
      const Value* value = parameter_of(point, name);
      const bool unresolved =
          (name == "threads" || name == "device") && value != nullptr && *value == Value("auto");
      if (!unresolved)
        values.emplace(value != nullptr && value->is_text(), value != nullptr ? value->spelled() : "");
    }
    return values.size() < 2;
  });
  return in_table_order(chosen);
}

void add_quality_cost(std::vector<std::string>& metrics, const std::vector<PointSummary>& points) {
  const std::string cost = "quality.logit_error";
  const auto is_lossy = [&](const PointSummary& point) { return point.figures.contains(cost); };
  if (std::ranges::count(metrics, cost) == 0 && std::ranges::any_of(points, is_lossy))
    metrics.push_back(cost);
}

std::string remarks_on(const PointSummary& point) {
  std::vector<std::string> parts;
  for (const auto& [status, count] : point.statuses) {
    if (status != Status::ok) parts.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  parts.insert(parts.end(), point.flags.begin(), point.flags.end());
  return join(parts, ", ");
}

std::vector<std::string> main_metrics(const PointSummary& point) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (point.figures.contains(name) && better_for(name, point.figures.at(name).unit) &&
        std::ranges::count(names, name) == 0)
      names.push_back(name);
  };
  add("decode.throughput");
  add("prefill.throughput");
  for (const std::string& name : own_metrics(point)) add(name);
  add("wall.latency");
  return names;
}

std::vector<std::string> headline_metrics(const std::vector<PointSummary>& points) {
  constexpr size_t kMostOwnMetrics = 3;
  std::vector<std::string> names;
  const auto any = [&](const auto& holds) { return std::ranges::any_of(points, holds); };
  for (const char* name : {"prefill.throughput", "decode.throughput"}) {
    if (any([&](const PointSummary& point) { return point.figures.contains(name); }))
      names.emplace_back(name);
  }
  add_quality_cost(names, points);
  // A few of what engines report, by name; and what each import is known by.
  std::set<std::string> own;
  std::set<std::string> imported;
  for (const PointSummary& point : points) {
    const std::vector<std::string> its = own_metrics(point);
    if (point.example.text("source") != kImportSource) {
      own.insert(its.begin(), its.end());
    } else if (!its.empty()) {
      imported.insert(its.front());
    }
  }
  std::copy_n(own.begin(), std::min(own.size(), kMostOwnMetrics), std::back_inserter(names));
  std::ranges::copy_if(imported, std::back_inserter(names),
                       [&](const std::string& name) { return std::ranges::count(names, name) == 0; });
  const auto is_bare = [](const PointSummary& point) {
    return !point.figures.empty() &&
           std::ranges::all_of(point.figures, [](const auto& entry) { return is_the_agents(entry.first); });
  };
  if (any(is_bare) && std::ranges::count(names, "wall.latency") == 0) names.emplace_back("wall.latency");
  return names;
}

}  // namespace nightbench
