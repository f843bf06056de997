#include "analysis/grouping.h"

#include <algorithm>

namespace nightbench {

bool field_less(const std::string& name, const std::optional<Value>& a, const std::optional<Value>& b) {
  return a && b ? parameter_less(name, &*a, &*b) : a && !b;
}

std::vector<PointGroup> group_points(std::vector<ResultRow> results, const std::vector<FieldReader>& fields) {
  using Values = std::vector<std::optional<Value>>;
  const auto in_order = [&](const Values& a, const Values& b) {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (field_less(fields[i].name(), a[i], b[i])) return true;
      if (field_less(fields[i].name(), b[i], a[i])) return false;
    }
    return false;
  };
  std::map<Values, std::vector<ResultRow>, decltype(in_order)> parts(in_order);
  for (ResultRow& row : results) {
    Values values;
    for (const FieldReader& field : fields) values.push_back(field.read(row));
    if (!row.superseded) parts[values].push_back(std::move(row));
  }
  std::vector<PointGroup> groups;
  for (auto& [values, rows] : parts) groups.push_back({values, summarize_points(std::move(rows))});
  return groups;
}

std::vector<Best> best_points(const std::vector<PointSummary>& points, const std::string& metric,
                              Better better) {
  std::map<std::string, std::vector<const PointSummary*>> by_class;
  for (const PointSummary& point : points) {
    if (point.figures.contains(metric)) by_class[point.example.text("hardware_class")].push_back(&point);
  }
  std::vector<Best> best;
  for (auto& entry : by_class) {
    std::vector<const PointSummary*>& ranked = entry.second;
    std::ranges::stable_sort(ranked, {}, [&](const PointSummary* point) {
      return (better == Better::lower ? 1 : -1) * point->figures.at(metric).median;
    });
    best.push_back({static_cast<size_t>(ranked[0] - points.data()), {}, {}});
    if (ranked.size() == 1) continue;
    best.back().runner_up = static_cast<size_t>(ranked[1] - points.data());
    best.back().lead.emplace(trials_of(*ranked[1], metric), trials_of(*ranked[0], metric), better);
  }
  return best;
}

}  // namespace nightbench
