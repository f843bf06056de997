#include "analysis/grouping.h"

#include <algorithm>
#include "analysis/verdicts.h"

namespace nightbench {
namespace {

// `ranked` has the best figure first.
std::optional<std::string> doubt_about_first(const std::vector<const PointSummary*>& ranked,
                                             const std::string& metric, Better better, double level) {
  const PointSummary& first = *ranked[0];
  const auto is_comparable = [&](const PointSummary* point) {
    const Figure& figure = point->figures.at(metric);
    return figure.unit == first.figures.at(metric).unit && figure.better.value_or(better) == better;
  };
  if (!std::ranges::all_of(ranked, is_comparable))
    return "the points report " + metric + " in different units or directions";
  if (const double failing = failing_share(first); failing > kMostFailing)
    return fmt::format("{:.0f}% of its trials did not end ok", 100 * failing);
  if (const auto flag = disturbed_by(first)) return "its trials are flagged " + *flag;
  if (ranked.size() == 1) return std::nullopt;
  if (const auto flag = disturbed_by(*ranked[1])) return "the trials of the next are flagged " + *flag;

  // It has to beat each of them, since it was picked for being ahead. Further back, that is a given.
  constexpr size_t kMostRivals = 20;
  for (const Runs runs : {Runs::kept, Runs::with_discarded}) {
    for (const PointSummary* rival : std::span(ranked).subspan(1, std::min(ranked.size() - 1, kMostRivals))) {
      const Ratio lead = Contest{rival, &first, metric, better}.ratio(runs);
      if (!lead.interval()) return "there are too few trials to tell";
      if (lead.verdict(kDefaultMargin) == Verdict::same) return "it is level with the next";
      if (lead.strict_p(Verdict::faster) > level || lead.verdict(0) != Verdict::faster)
        return runs == Runs::kept ? "its lead is within the noise"
                                  : "its lead does not hold with the discarded runs";
    }
  }
  return std::nullopt;
}

}  // namespace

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
  std::ranges::stable_sort(groups, [&](const PointGroup& a, const PointGroup& b) {
    for (size_t i = 0; i < fields.size(); ++i) {
      const auto rank = [&](const PointGroup& group) {
        return names_commit(fields[i].name()) ? group.points.front().example.commit_number : std::nullopt;
      };
      if (a.values[i] == b.values[i]) continue;
      return rank(a) != rank(b) ? rank(a) < rank(b) : field_less(fields[i].name(), a.values[i], b.values[i]);
    }
    return false;
  });
  return groups;
}

std::vector<Best> best_points(const std::vector<PointSummary>& points, const std::string& metric,
                              Better better, size_t contests) {
  std::map<std::string, std::vector<const PointSummary*>> by_class;
  for (const PointSummary& point : points) {
    if (point.figures.contains(metric)) by_class[point.example.hardware_class.text].push_back(&point);
  }
  std::vector<Best> best;
  for (auto& entry : by_class) {
    std::vector<const PointSummary*>& ranked = entry.second;
    std::ranges::stable_sort(ranked, {}, [&](const PointSummary* point) {
      return (better == Better::lower ? 1 : -1) * point->figures.at(metric).median;
    });
    best.push_back({static_cast<size_t>(ranked[0] - points.data()),
                    {},
                    {},
                    doubt_about_first(ranked, metric, better,
                                      Gate::kLevel / static_cast<double>(contests * by_class.size()))});
    if (ranked.size() == 1) continue;
    best.back().runner_up = static_cast<size_t>(ranked[1] - points.data());
    if (ranked[0]->figures.at(metric).unit != ranked[1]->figures.at(metric).unit) continue;
    best.back().lead.emplace(trials_of(*ranked[1], metric), trials_of(*ranked[0], metric), better);
  }
  return best;
}

}  // namespace nightbench
