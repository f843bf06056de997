#pragma once

// A set of small charts on one scale, as markup and the data that assets/charts.js draws.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/statistics/estimates.h"
#include "base/units.h"
#include "web/html.h"

namespace nightbench {

// A series is one line, or one colour of marks. Beyond this many, colours repeat with a new marker and dash.
inline constexpr size_t kPlotColours = 7;

// Bars lie on their side, so that their names can be read.
NIGHTBENCH_ENUM(PlotKind, lines, bars, dots)

struct PlotAxis {
  std::string name;
  std::string unit{};                 // as stored; "share" is shown as a percentage of the whole
  std::vector<std::string> levels{};  // of a categorical axis, whose positions count from 0
  bool logarithmic = false;
  bool ticks_at_marks = false;
};

struct Mark {
  double x = 0;
  double y = 0;
  std::optional<Interval> interval{};
  std::string note{};
  std::string result{};           // the id of the result that a click opens
  std::optional<double> order{};  // along its line, if that is not `x`
  std::string label{};            // is written beside it; a series that has labels is joined by a line
};

// plotted_unit() gives a metric's PlotAxis::unit; shown_unit() scales it for values up to `largest`.
std::string plotted_unit(const std::string& metric, const std::string& unit);
Quantity shown_unit(double largest, const std::string& unit);

class Plot {
 public:
  Plot(PlotKind kind, PlotAxis x, PlotAxis y) : kind_(kind), x_(std::move(x)), y_(std::move(y)) {}

  // A series has the same look in every panel. Marks beyond the limits on panels, series or marks are left
  // out, and the chart says how many.
  void add(const std::string& panel, const std::string& series, Mark mark);
  // Reserves a series' colour before it has a mark, so that it is the same in plots that lack other series.
  void name_series(const std::string& series);
  // Adds a vertical line at `x`, and widens the axis to show it.
  void add_rule(double x, const std::string& label = "") { rules_[x] = label; }
  // Empty if nothing was added.
  Html html() const;

 private:
  struct Entry {
    size_t panel;
    size_t series;
    Mark mark;
  };

  PlotKind kind_;
  PlotAxis x_;
  PlotAxis y_;
  std::vector<std::string> panels_;
  std::vector<std::string> series_;
  std::vector<Entry> entries_;
  std::map<double, std::string> rules_;
  size_t left_out_ = 0;
};

}  // namespace nightbench
