#pragma once

#include "analysis/ratio.h"
#include "analysis/summary.h"
#include "formats/table.h"

namespace nightbench {

// For people, a row a point, showing only what varies, and a column a metric. For programs, a row a point and
// metric, with the same columns whatever the data. Where the points were picked from `among` more, what
// varies in those is shown.
Table summary_table(const std::vector<PointSummary>& points, const std::vector<std::string>& metrics,
                    TableFormat format, const std::vector<PointSummary>& among = {});

// The two halves of the table for people: what tells the points apart, and their figures, trials and remarks.
Table label_table(const std::vector<PointSummary>& points, const std::vector<PointSummary>& among = {});
void add_figures(Table& table, const std::vector<PointSummary>& points,
                 const std::vector<std::string>& metrics);

// By point: "precision=bf16 batch=8", from all that tells it apart except its hardware.
std::vector<std::string> setting_labels(const std::vector<PointSummary>& points);

struct MetricColumn {
  std::string heading;
  std::vector<Cell> cells;  // by point
};
// For people with intervals, in a unit that reads well; else bare medians in the stored unit.
MetricColumn metric_column(const std::string& metric, const std::vector<PointSummary>& points,
                           bool for_people);

// "98.1 [97.0, 99.3]", in units of that size.
std::string figure_text(const Figure& figure, double unit);
// The same with its unit, in the one that reads best.
std::string figure_text(const Figure& figure);
// "1.052 [1.031, 1.074]".
std::string ratio_text(const Ratio& ratio);
// Cut short, and marked if it is dirty. Empty if it is not known.
std::string commit_text(const ResultRow& row);
// Its chosen parameters and its hardware.
std::string point_title(const PointSummary& point);

// What goes under a table for people: what its rows have in common, and how to read it.
std::vector<std::string> summary_notes(const std::vector<PointSummary>& points);

// A value as people should see it in a cell: text that would pass for a number or a boolean gets its quotes.
Cell parameter_cell(const Params& params, const std::string& name);

}  // namespace nightbench
