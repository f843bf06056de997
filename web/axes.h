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
  std::vector<std::string> levels;  // in order
  std::vector<double> numbers;      // by level, if every point has a number
  std::vector<size_t> level_of;     // by point

  bool is_numeric() const { return !numbers.empty(); }
  PlotAxis as_categories() const { return {.name = name, .levels = levels}; }
  PlotAxis as_numbers() const;
};

struct Placement {
  std::string panel;
  std::string series;
};

// It refers to the points, which must outlive it.
class PointAxes {
 public:
  explicit PointAxes(const std::vector<PointSummary>& points);

  const std::vector<PointSummary>& points() const { return points_; }
  // Those with the most levels first. Hardware is none of them, nor is one that only follows another.
  const std::vector<PointAxis>& list() const { return list_; }
  const PointAxis& hardware() const { return hardware_; }
  // By point: all that tells it apart, except its hardware.
  const std::vector<std::string>& labels() const { return labels_; }

  // By point. Hardware has a panel each. Of the axes that the chart does not show itself, as many become
  // series as can be told apart, and the rest panels too.
  std::vector<Placement> place(const std::set<std::string>& shown, size_t most_series = kPlotColours) const;
  // Of a point that has the metric.
  Mark mark(size_t point, double x, const std::string& metric) const;

 private:
  const std::vector<PointSummary>& points_;
  std::vector<PointAxis> list_;
  PointAxis hardware_;
  std::vector<std::string> labels_;
};

// The trial that stands for it.
std::string result_of(const PointSummary& point);

}  // namespace nightbench
