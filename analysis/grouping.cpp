#include "analysis/grouping.h"

#include <algorithm>

#include "analysis/spilling.h"
#include "analysis/verdicts.h"

namespace nightbench {
namespace {

// `ranked` has the best figure first.
std::optional<std::string> doubt_about_first(const Points& ranked, const std::string& metric, Better better,
                                             double level) {
  const PointSummary first = *ranked.front();
  const auto is_comparable = [&](const PointSummary& point) {
    const Figure& figure = point.figures.at(metric);
    return figure.unit == first.figures.at(metric).unit && figure.better.value_or(better) == better;
  };
  if (!std::ranges::all_of(ranked, is_comparable))
    return "the points report " + metric + " in different units or directions";
  if (const double failing = failing_share(first); failing > kMostFailing)
    return fmt::format("{:.0f}% of its trials did not end ok", 100 * failing);
  if (const auto flag = disturbed_by(first)) return "its trials are flagged " + *flag;
  if (ranked.size() == 1) return std::nullopt;
  if (const auto flag = disturbed_by(*ranked.at(1))) return "the trials of the next are flagged " + *flag;

  // It has to beat each of them, since it was picked for being ahead. Further back, that is a given.
  constexpr size_t kMostRivals = 20;
  for (const Runs runs : {Runs::kept, Runs::with_discarded}) {
    for (const PointSummary& rival : ranked.part(1, kMostRivals)) {
      const Ratio lead = Contest{&rival, &first, metric, better}.ratio(runs);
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

std::vector<PointGroup> group_points(const Rows& results, const std::vector<FieldReader>& fields) {
  using Values = std::vector<std::optional<Value>>;
  const auto in_order = [&](const Values& a, const Values& b) {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (field_less(fields[i].name(), a[i], b[i])) return true;
      if (field_less(fields[i].name(), b[i], a[i])) return false;
    }
    return false;
  };
  std::map<Values, Rows::Indices, decltype(in_order)> parts(in_order);
  for (uint32_t index = 0; const ResultRow& row : results) {
    Values values;
    for (const FieldReader& field : fields) values.push_back(field.read(row));
    if (!row.superseded) parts[values].push_back(index);
    ++index;
  }
  PointSpill spill;
  using Numbered = std::pair<PointGroup, std::optional<int64_t>>;  // with its first point's commit number
  std::vector<Numbered> groups;
  for (const auto& [values, indices] : parts) {
    const Points points = spill.summarize(results.picked(indices));
    groups.emplace_back(PointGroup{values, points}, points.front()->example.commit_number);
  }
  std::ranges::stable_sort(groups, [&](const Numbered& a, const Numbered& b) {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (a.first.values[i] == b.first.values[i]) continue;
      return names_commit(fields[i].name()) && a.second != b.second
                 ? a.second < b.second
                 : field_less(fields[i].name(), a.first.values[i], b.first.values[i]);
    }
    return false;
  });
  return mapped(groups, &Numbered::first);
}

std::vector<Best> best_points(const Points& points, const std::string& metric, Better better,
                              size_t contests) {
  using Cost = std::pair<double, uint32_t>;  // with the point's index
  std::map<std::string, std::vector<Cost>> by_class;
  for (uint32_t index = 0; const PointSummary& point : points) {
    if (const auto figure = lookup(point.figures, metric))
      by_class[point.example.hardware_class.text].emplace_back(
          better == Better::lower ? figure->median : -figure->median, index);
    ++index;
  }
  std::vector<Best> best;
  for (auto& entry : by_class) {
    std::vector<Cost>& costs = entry.second;
    std::ranges::sort(costs);
    const Points ranked = points.picked(mapped(costs, &Cost::second));
    best.push_back({costs[0].second,
                    {},
                    {},
                    doubt_about_first(ranked, metric, better,
                                      Gate::kLevel / static_cast<double>(contests * by_class.size()))});
    if (ranked.size() == 1) continue;
    best.back().runner_up = costs[1].second;
    const Points::Item first = ranked.at(0);
    const Points::Item next = ranked.at(1);
    if (first->figures.at(metric).unit != next->figures.at(metric).unit) continue;
    best.back().lead.emplace(trials_of(*next, metric), trials_of(*first, metric), better);
  }
  return best;
}

}  // namespace nightbench
