#include "web/plot.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "web/parts.h"

namespace nightbench {
namespace {

std::optional<size_t> place_among(std::vector<std::string>& names, const std::string& name, size_t most) {
  const auto place = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  if (place == most) return std::nullopt;
  if (place == names.size()) names.push_back(name);
  return place;
}

// More digits than a chart or its table shows would only make the page longer.
double six_digits(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

struct Extent {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;

  void take(double value) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  Quantity unit(const PlotAxis& axis) const {
    return shown_unit(std::max(std::abs(least), std::abs(most)), axis.unit);
  }
};

Json axis_json(const PlotAxis& axis, const Extent& extent) {
  const Quantity unit = extent.unit(axis);
  return {{"title", unit.unit.empty() ? axis.name : fmt::format("{} ({})", axis.name, unit.unit)},
          {"least", extent.least / unit.amount},
          {"most", std::max(extent.most, axis.unit == "share" ? 1 : extent.most) / unit.amount},
          {"levels", axis.levels},
          {"logarithmic", axis.logarithmic && extent.least > 0},
          {"ticksAtMarks", axis.ticks_at_marks}};
}

}  // namespace

std::string plotted_unit(const std::string& metric, const std::string& unit) {
  if (!unit.empty()) return unit;
  return find_metric(metric) != nullptr && metric.ends_with("_share") ? "share" : "no unit";
}

Quantity shown_unit(double largest, const std::string& unit) {
  return unit == "share" ? Quantity{0.01, "%"} : display_unit(largest, unit);
}

void Plot::name_series(const std::string& series) { place_among(series_, series, 2 * kPlotColours); }

void Plot::add(const std::string& panel, const std::string& series, Mark mark) {
  constexpr size_t kMostPanels = 12;
  constexpr size_t kMostMarks = 20'000;
  constexpr size_t kMostBars = 40;
  const bool has_room = entries_.size() < kMostMarks && (kind_ != PlotKind::bars || mark.x < kMostBars);
  const auto in_panel = has_room ? place_among(panels_, panel, kMostPanels) : std::nullopt;
  const auto in_series = in_panel ? place_among(series_, series, 2 * kPlotColours) : std::nullopt;
  if (in_series) {
    entries_.push_back({*in_panel, *in_series, std::move(mark)});
  } else {
    ++left_out_;
  }
}

Html Plot::html() const {
  Extent across;
  Extent up;
  std::map<size_t, std::map<size_t, std::vector<const Mark*>>> marks;
  for (const auto& [panel, series, mark] : entries_) {
    marks[panel][series].push_back(&mark);
    across.take(mark.x);
    up.take(mark.y);
    if (mark.interval) {
      up.take(mark.interval->low);
      up.take(mark.interval->high);
    }
  }
  for (const auto& rule : rules_) across.take(rule.first);
  const double x_unit = across.unit(x_).amount;
  const auto rules = mapped(rules_, [&](const auto& rule) { return rule.first / x_unit; });
  const auto labels = mapped(rules_, [](const auto& rule) { return rule.second; });
  const double y_unit = up.unit(y_).amount;
  Html figures;
  for (auto& [panel, all_series] : marks) {
    Json chart = {{"kind", name_of(kind_)},
                  {"x", axis_json(x_, across)},
                  {"y", axis_json(y_, up)},
                  {"rules", rules},
                  {"ruleLabels", labels}};
    for (auto& [series, own] : all_series) {
      std::ranges::stable_sort(own, {}, [](const Mark* mark) { return mark->order.value_or(mark->x); });
      Json data = Json::array();
      for (const Mark* mark : own) {
        Json& point =
            data.emplace_back(Json{{"x", x_.ticks_at_marks ? mark->x / x_unit : six_digits(mark->x / x_unit)},
                                   {"y", six_digits(mark->y / y_unit)}});
        if (mark->interval)
          point.update({{"low", six_digits(mark->interval->low / y_unit)},
                        {"high", six_digits(mark->interval->high / y_unit)}});
        if (!mark->note.empty()) point["note"] = mark->note;
        if (!mark->label.empty()) point["label"] = mark->label;
        if (!mark->result.empty()) point["link"] = result_address(mark->result).text();
      }
      chart["series"].push_back({{"name", series_[series]}, {"style", series}, {"marks", data}});
    }
    const std::string description =
        fmt::format("{} by {}{}{}", y_.name, x_.name, panels_[panel].empty() ? "" : ", for ", panels_[panel]);
    figures += tag("figure.chart",
                   (panels_[panel].empty() ? Html() : tag("figcaption", panels_[panel])) +
                       tag("div.canvas", tag("canvas", {}, {{"role", "img"}, {"aria-label", description}})) +
                       json_island(canonical_json(chart)) + tag("details", tag("summary", "Values")));
  }
  if (figures.empty()) return {};
  return tag(marks.size() > 1 ? "div.panels.several" : "div.panels", figures) +
         (left_out_ == 0 ? Html()
                         : remark(fmt::format("Left out for room: {}. A filter narrows the choice.",
                                              counted(left_out_, "value"))));
}

}  // namespace nightbench
