#pragma once

#include "analysis/ratio.h"
#include "analysis/summary.h"
#include "formats/table.h"

namespace nightbench {

// Formats for people get a row per point, showing only what varies, and a column per metric. Formats for
// programs get a row per point and metric, with fixed columns. If the points were picked from a larger set,
// pass that as `among` to show what varies there.
Table summary_table(const Points& points, const std::vector<std::string>& metrics, TableFormat format,
                    const Points& among = {});

// The two halves of the table for people: what tells the points apart, and their figures, trials and remarks.
Table label_table(const Points& points, const Points& among = {});
void add_figures(Table& table, const Points& points, const std::vector<std::string>& metrics);

// Returns a label per point, such as "precision=bf16 batch=8", of all that tells it apart except hardware.
std::vector<std::string> setting_labels(const Points& points);

struct MetricColumn {
  std::string heading;
  std::vector<Cell> cells;  // by point
};
// With `for_people`, cells have intervals and a readable unit; otherwise, bare medians in the stored unit.
MetricColumn metric_column(const std::string& metric, const Points& points, bool for_people);

// Returns text such as "98.1 [97.0, 99.3]": the median and its interval, divided by `unit`.
std::string figure_text(const Figure& figure, double unit);
// Like the above, but scaled to the most readable unit and followed by that unit's name.
std::string figure_text(const Figure& figure);
// "1.052 [1.031, 1.074]".
std::string ratio_text(const Ratio& ratio);
// Returns the abbreviated commit, marked if it is dirty; empty if it is not known.
std::string commit_text(const ResultRow& row);
// Returns a title made of the point's chosen parameters and its hardware.
std::string point_title(const PointSummary& point);

// What goes under a table for people: what its rows have in common, and how to read it.
std::vector<std::string> summary_notes(const Points& points);

// A value as people should see it in a cell: text that would pass for a number or a boolean gets its quotes.
Cell parameter_cell(const Params& params, const std::string& name);

}  // namespace nightbench
