#pragma once

// The tables of `nightbench query`.

#include "analysis/grouping.h"
#include "formats/table.h"

namespace nightbench {

// One row per group and metric: the number of points, and the median and range of their medians.
Table groups_table(const LazyList<PointGroup>& groups, const std::vector<FieldReader>& fields,
                   const std::vector<std::string>& metrics, TableFormat format);

// One column per group and metric. The groups must have been made by `field` alone.
Table pivot_table(const std::vector<PointGroup>& groups, const std::string& field,
                  const std::vector<std::string>& metrics, TableFormat format);

// The best point of each group and hardware class, by the first metric, and its lead over the next.
Table best_table(const std::vector<PointGroup>& groups, const std::vector<FieldReader>& fields,
                 const std::vector<std::string>& metrics, std::optional<Better> better, TableFormat format);

// A row for each point. `among` is as for summary_table().
void print_points(const Points& points, const Points& among, const std::vector<std::string>& metrics,
                  TableFormat format);

}  // namespace nightbench
