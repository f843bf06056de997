#pragma once

// What varies among points, for choosing their charts.

#include <set>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "web/plot.h"

namespace nightbench {

struct PointAxis {
  std::string name;
  std::vector<std::string> levels;  // the distinct values, in order
  std::vector<double> numbers;      // by level, if every point has a number
  std::vector<size_t> level_of;     // by point

  bool is_numeric() const { return !numbers.empty(); }
  PlotAxis as_categories() const { return {.name = name, .levels = levels}; }
  PlotAxis as_numbers() const;
};

struct Placement {
  std::string panel;   // which small chart a point is drawn in
  std::string series;  // which line or colour it has there
};

// The axes along which a set of points varies. It refers to the points, which must outlive it.
class PointAxes {
 public:
  explicit PointAxes(const std::vector<PointSummary>& points);

  const std::vector<PointSummary>& points() const { return points_; }
  // The axes, most levels first. Hardware is left out, as is an axis whose value follows from another's.
  const std::vector<PointAxis>& list() const { return list_; }
  const PointAxis& hardware() const { return hardware_; }
  // A label per point, of all that tells it apart except its hardware.
  const std::vector<std::string>& labels() const { return labels_; }

  // Assigns each point a panel and a series. Each hardware class gets its own panels. Axes that are not in
  // `shown` become series while there are at most `most_series`, and otherwise split the panels further.
  std::vector<Placement> place(const std::set<std::string>& shown, size_t most_series = kPlotColours) const;
  // Returns the point's mark at `x`. The point must have the metric.
  Mark mark(size_t point, double x, const std::string& metric) const;

 private:
  const std::vector<PointSummary>& points_;
  std::vector<PointAxis> list_;
  PointAxis hardware_;
  std::vector<std::string> labels_;
};

// Returns the id of the result that represents the point: its typical trial, if it has one.
std::string result_of(const PointSummary& point);

}  // namespace nightbench
