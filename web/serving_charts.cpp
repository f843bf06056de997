#include "web/serving_charts.h"

#include <algorithm>
#include <cmath>

#include "analysis/percentiles.h"
#include "base/text.h"
#include "core/serving/load_params.h"
#include "web/parts.h"

namespace nightbench {
namespace {

constexpr size_t kMostServingPoints = 200;  // since each one's samples are read

bool is_serving_point(const PointSummary& point) {
  return !point.example.is_import() && point_metrics_of(point.example.params) &&
         point.figures.contains("ttft");
}

// The limits of the points' SLOs, and the percentile that they are about.
struct SloLines {
  std::map<std::string, std::set<Seconds>> limits;
  int rank = Percentile::kRanks.back();

  explicit SloLines(const std::vector<PointSummary>& points) {
    for (const PointSummary& point : points) {
      if (!is_serving_point(point) || !point.example.params.contains("slo")) continue;
      const LoadParams load(point.example.params);
      for (const auto& [metric, limit] : load.slo.value().limits()) limits[metric].insert(limit);
      rank = std::ranges::min(Percentile::kRanks, {},
                              [&](int one) { return std::abs(one - 100 * load.slo_share); });
    }
  }

  void draw_in(Plot& plot, const std::string& metric) const {
    for (const Seconds limit : lookup(limits, metric).value_or(std::set<Seconds>()))
      plot.add_rule(limit, "SLO");
  }
};

// As load rises, a line runs up to the server's capacity, and then off to the right.
// Sets `has_too_few` if some point has too few requests for the percentile.
Html throughput_by_latency(Sqlite& database, const PointAxes& axes, const SloLines& slo,
                           const std::string& metric, bool& has_too_few) {
  const std::string tail = fmt::format("{}.p{}", metric, slo.rank);
  const bool has_counts = std::ranges::all_of(axes.points(), [](const PointSummary& point) {
    return !is_serving_point(point) || point.figures.contains("output_throughput");
  });
  const PlotAxis y =
      has_counts ? PlotAxis{"output_throughput", "tokens/s"} : PlotAxis{"request_throughput", "requests/s"};
  const std::vector<Placement> places = axes.place({"request_rate", "concurrency"});
  std::vector<std::pair<size_t, Mark>> marks;
  for (size_t index = 0; index < places.size(); ++index) {
    const PointSummary& point = axes.points()[index];
    if (!is_serving_point(point) || !point.figures.contains(metric) || !point.figures.contains(y.name))
      continue;
    std::vector<ResultRow> trials(point.ok.begin(), point.ok.end());
    add_percentiles(database, trials, {tail});
    const auto latency = lookup(summarize_points(std::move(trials)).front().figures, tail);
    if (!latency) continue;
    Mark& mark = marks.emplace_back(index, axes.mark(index, latency->median, y.name)).second;
    if (latency->has_too_few_samples) mark.note += "; too few requests for " + tail;
    has_too_few = has_too_few || latency->has_too_few_samples;
    const Value load = lookup(point.example.params, "request_rate")
                           .value_or(lookup(point.example.params, "concurrency").value_or(0));
    mark.order = load.is_number() ? load.number() : point.figures.at("request_throughput").median;
  }
  if (marks.empty()) return {};
  const auto [least, most] =
      std::ranges::minmax(mapped(marks, [](const auto& entry) { return entry.second.x; }));
  Plot plot(PlotKind::lines, {.name = tail, .unit = "s", .logarithmic = most > 20 * least}, y);
  for (const Placement& place : places) plot.name_series(place.series);
  for (const auto& [index, mark] : marks) plot.add(places[index].panel, places[index].series, mark);
  slo.draw_in(plot, metric);
  return plot.html();
}

Html percentile_plot(Sqlite& database, const PointAxes& axes, const SloLines& slo,
                     const std::string& metric) {
  constexpr std::array kRanks = {0.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 99.0};
  const std::vector<Placement> places = axes.place({});
  std::vector<std::pair<size_t, Mark>> marks;
  for (size_t index = 0; index < places.size(); ++index) {
    const PointSummary& point = axes.points()[index];
    const auto trial = std::ranges::find(point.ok, point.typical, &ResultRow::id);
    if (!is_serving_point(point) || trial == point.ok.end()) continue;
    const std::vector<double> values = stored_samples(database, *trial, metric).measured();
    for (const double rank : kRanks) {
      if (static_cast<double>(values.size()) * (100 - rank) >= 100)
        marks.emplace_back(
            index,
            Mark{.x = quantile(values, rank / 100), .y = rank, .result = trial->id.text, .order = rank});
    }
  }
  if (marks.empty()) return {};
  const auto [least, most] =
      std::ranges::minmax(mapped(marks, [](const auto& entry) { return entry.second.x; }));
  Plot plot(PlotKind::lines, {.name = metric, .unit = "s", .logarithmic = most > 20 * least}, {"percentile"});
  for (const auto& [index, mark] : marks) plot.add(places[index].panel, places[index].series, mark);
  slo.draw_in(plot, metric);
  return plot.html();
}

}  // namespace

Html serving_charts(Sqlite& database, const PointAxes& axes) {
  const std::vector<PointSummary>& points = axes.points();
  if (points.size() > kMostServingPoints || std::ranges::none_of(points, is_serving_point)) return {};
  const SloLines slo(points);
  Html curves;
  Html percentiles;
  bool has_too_few = false;
  for (const std::string metric : {"ttft", "tpot", "e2el", "itl"}) {
    if (metric != "ttft" && metric != "tpot" && !slo.limits.contains(metric)) continue;
    // An SLO limits each request's longest gap, which is no percentile of all gaps.
    if (metric != "itl") curves += throughput_by_latency(database, axes, slo, metric, has_too_few);
    percentiles += percentile_plot(database, axes, metric == "itl" ? SloLines({}) : slo, metric);
  }
  std::string legend =
      "Each line is one setting, from its lightest load to its heaviest. Up and to the left is better.";
  if (has_too_few)
    legend += fmt::format(" Some points have too few requests for a {}th percentile.", slo.rank);
  return section("Throughput against latency", side_by_side(curves) + remark(legend)) +
         section("Percentiles",
                 side_by_side(percentiles) +
                     remark("Each line is its point's median trial, as far as it has enough requests."));
}

Html request_timeline(const std::vector<RequestRow>& requests) {
  constexpr size_t kMostDrawn = 1000;
  std::vector<const RequestRow*> drawn;
  size_t measured = 0;
  Seconds end = 1e-3;
  for (const RequestRow& request : requests) {
    if (request.warmup || ++measured > kMostDrawn) continue;
    end = std::max(end, drawn.emplace_back(&request)->due + request.e2el.value_or(0));
  }
  if (drawn.empty()) return {};
  const auto percent = [](double share) { return fmt::format("{:.3f}%", 100 * share); };
  const auto rows = static_cast<double>(drawn.size());
  Html bars;
  for (size_t row = 0; row < drawn.size(); ++row) {
    const RequestRow& request = *drawn[row];
    const Seconds first = request.ttft.value_or(0);
    const Seconds last = request.e2el.value_or(0);
    const auto bar = [&](const char* kind, Seconds from, Seconds to) {
      const double width = std::max((to - from) / end, 0.002);
      return tag(kind, {},
                 {{"x", percent(std::min((request.due + from) / end, 1 - width))},
                  {"width", percent(width)},
                  {"y", percent(static_cast<double>(row) / rows)},
                  {"height", percent(0.8 / rows)}});
    };
    const std::string story = request.error
                                  ? *request.error
                                  : fmt::format("first token after {}, last after {}",
                                                format_quantity(first, "s"), format_quantity(last, "s"));
    bars += tag("g", tag("title", fmt::format("Due at {}: {}", format_quantity(request.due, "s"), story)) +
                         (request.error ? bar("rect.failure", 0, last)
                                        : bar("rect.colour1", 0, first) + bar("rect.colour0", first, last)));
  }
  const auto key = [](const char* kind, const char* meaning) { return tag("li", tag(kind) + meaning); };
  return tag("figure",
             tag("svg.requests", bars,
                 {{"role", "img"},
                  {"aria-label", "A bar for each request"},
                  {"height", fmt::format("{:.0f}", std::clamp(8 * rows, 40.0, 600.0))}}) +
                 tag("div.ends", tag("span", "0 s") + tag("span", format_quantity(end, "s"))) +
                 tag("ul.legend", key("span.swatch.colour1", "from when it was due to its first token") +
                                      key("span.swatch.colour0", "to its last token") +
                                      key("span.swatch.failure", "failed"))) +
         remark(measured > kMostDrawn ? fmt::format("The first {} of {} requests.", kMostDrawn, measured)
                                      : "");
}

}  // namespace nightbench
