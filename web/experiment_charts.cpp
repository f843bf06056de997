#include <algorithm>

#include "analysis/generations.h"
#include "web/charts.h"
#include "web/parts.h"

namespace nightbench {
namespace {

constexpr const char* kTokenLatency = "per_token.latency";

std::string shape_label(const PointSummary& point, const ColdStart& start) {
  const std::string multiplier = spelled(point.example.params, "dynamic_length_multiplier");
  const std::string cache = spelled(point.example.params, "dynamic") == "false" ? "static"
                            : multiplier.empty() || multiplier == "0"           ? "dynamic"
                                                                                : "multiplier " + multiplier;
  return start.compiled ? cache : cache + ", not compiled";
}

std::string payback_text(const ColdStart& start) {
  if (!start.baseline) return "";
  if (!start.pays_after)
    return start.verdict == Verdict::slower || !start.verdict ? "never" : "no gain shown";
  const std::string count = counted(*start.pays_after, "generation");
  return start.verdict.value_or(Verdict::faster) == Verdict::faster ? count
                                                                    : count + ", if its gain is not noise";
}

Html cold_start_chart(Sqlite& database, const PointAxes& axes) {
  constexpr size_t kMostPoints = 200;
  const std::vector<PointSummary>& points = axes.points();
  const std::vector<ColdStart> starts =
      points.size() > kMostPoints ? std::vector<ColdStart>{} : cold_starts_of(database, points);
  if (starts.empty()) return {};
  const bool by_rate = std::ranges::all_of(starts, [&](const ColdStart& start) {
    return points[start.point].figures.contains("generate.throughput");
  });
  const auto [quickest, slowest] =
      std::ranges::minmax_element(starts, {}, [](const ColdStart& start) { return start.warmups.front(); });
  Plot plot(PlotKind::dots,
            {.name = "first generation, from cold",
             .unit = "s",
             .logarithmic = slowest->warmups.front() > 10 * quickest->warmups.front()},
            by_rate ? PlotAxis{"steady speed", "tokens/s"} : PlotAxis{"steady generation", "s"});
  const std::vector<Placement> places = axes.place({kShapeParameters.begin(), kShapeParameters.end()}, 0);
  std::map<size_t, std::string> shapes;
  for (const ColdStart& start : starts) shapes[start.point] = shape_label(points[start.point], start);
  Grid grid{{"setting", "cache", "first generation", "steady generation", "against", "compiling pays after"},
            {2, 3}};
  for (const ColdStart& start : starts) {
    const std::string& panel = places[start.point].panel;
    plot.add(
        panel, shapes.at(start.point),
        axes.mark(start.point, start.warmups.front(), by_rate ? "generate.throughput" : "generate.latency"));
    grid.rows.push_back({panel,
                         link_to(result_address(result_of(points[start.point])), shapes.at(start.point)),
                         format_quantity(start.warmups.front(), "s"), format_quantity(start.steady, "s"),
                         start.baseline ? shapes.at(*start.baseline) : "", payback_text(start)});
  }
  const bool untested =
      std::ranges::any_of(starts, [](const ColdStart& start) { return start.baseline && !start.verdict; });
  return plot.html() + grid.html() +
         remark(Html("Compiling has paid once all generations so far, the cold ones too, have taken no "
                     "longer than "
                     "those of the setting that compiles least.") +
                (untested ? " There are too few trials to tell a small gain or loss from noise." : ""));
}

Html position_chart(Sqlite& database, const PointAxes& axes) {
  constexpr size_t kMostPoints = 84;
  constexpr size_t kMostMarks = 200;
  if (axes.points().size() > kMostPoints) return {};
  Plot plot(PlotKind::lines, {"position among the new tokens", "tokens"}, {kTokenLatency, "s"});
  const std::vector<Placement> places = axes.place({});
  size_t widest = 0;
  for (size_t index = 0; index < places.size(); ++index) {
    const PointSummary& point = axes.points()[index];
    const auto trial =
        std::ranges::find(point.ok, point.typical.text, [](const ResultRow& row) { return row.id.text; });
    if (trial == point.ok.end()) continue;
    const std::vector<double> latencies =
        latency_by_position(stored_samples(database, *trial, kTokenLatency), trial->params);
    const size_t width = (latencies.size() + kMostMarks - 1) / kMostMarks;
    widest = std::max(widest, width);
    for (size_t at = 0; at < latencies.size(); at += width) {
      const auto part = std::span(latencies).subspan(at, std::min(width, latencies.size() - at));
      // The first token comes from the prefill, and has no gap before it.
      plot.add(places[index].panel, places[index].series,
               {static_cast<double>(at + 2), median({part.begin(), part.end()})});
    }
  }
  if (widest == 0) return {};
  return plot.html() + remark("Each line is its point's median trial, by the median over its generations" +
                              (widest > 1 ? fmt::format(" and over up to {} positions.", widest) : "."));
}

const std::set<std::string>& policy_parameters() {
  static const std::set<std::string> names = {"policy", "budget", "forced_k"};
  return names;
}

std::optional<Value> budget_of(const PointSummary& point) {
  const std::string policy = spelled(point.example.params, "policy");
  if (policy.empty()) return std::nullopt;
  return parse_number(policy == "budget0" ? "0" : spelled(point.example.params, "budget"));
}

bool varies_policy(const PointAxes& axes) {
  return std::ranges::any_of(axes.list(),
                             [](const PointAxis& axis) { return policy_parameters().contains(axis.name); });
}

Html policy_charts(const PointAxes& axes) {
  if (!varies_policy(axes)) return {};
  std::map<std::string, std::set<std::string>> experts;  // by policy
  for (const PointSummary& point : axes.points())
    experts[spelled(point.example.params, "policy")].insert(spelled(point.example.params, "forced_k"));
  Plot by_budget(PlotKind::lines, {.name = "budget", .unit = "steps a token", .ticks_at_marks = true},
                 {kTokenLatency, "s"});
  Plot by_operations(PlotKind::lines, {"ops_per_token", "ops"}, {kTokenLatency, "s"});
  const std::vector<Placement> places = axes.place(policy_parameters(), 0);
  for (size_t index = 0; index < places.size(); ++index) {
    const PointSummary& point = axes.points()[index];
    const std::string policy = spelled(point.example.params, "policy");
    const auto budget = budget_of(point);
    if (!budget || !point.figures.contains(kTokenLatency)) continue;
    const std::string series = experts.at(policy).size() > 1
                                   ? policy + " forced_k=" + spelled(point.example.params, "forced_k")
                                   : policy;
    by_budget.add(places[index].panel, series, axes.mark(index, budget->number(), kTokenLatency));
    if (const auto operations = point.figures.find("ops_per_token"); operations != point.figures.end())
      by_operations.add(places[index].panel, series,
                        axes.mark(index, operations->second.median, kTokenLatency));
  }
  return side_by_side(by_budget.html() + by_operations.html());
}

}  // namespace

bool is_charted_by_policy(const PointAxes& axes, const std::string& metric) {
  return metric == kTokenLatency && varies_policy(axes) &&
         std::ranges::all_of(axes.points(),
                             [](const PointSummary& point) { return budget_of(point).has_value(); });
}

Html experiment_charts(Sqlite& database, const PointAxes& axes) {
  const Html shares =
      metric_chart(axes, "decode.bandwidth_share") + metric_chart(axes, "prefill.compute_share");
  return section("Cold start against steady speed", cold_start_chart(database, axes)) +
         section("Latency by policy", policy_charts(axes)) +
         section("Latency by token position", position_chart(database, axes)) +
         section("Share of the hardware's limit",
                 shares.empty() ? Html()
                                : side_by_side(shares) +
                                      remark("Decode is held against the measured memory bandwidth, "
                                             "and prefill against the measured arithmetic peak. A model that "
                                             "fits in the cache, or integer kernels, can pass 100%."));
}

}  // namespace nightbench
