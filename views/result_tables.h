#pragma once

// Presents single results, for `nightbench query --results`, `nightbench show` and the dashboard.

#include "analysis/pooling.h"
#include "formats/table.h"

namespace nightbench {

// `names` are the parameters to show.
Table results_for_people(const Rows& results, const std::vector<std::string>& names,
                         const std::vector<std::string>& metrics);
Table results_for_programs(const Rows& results, const std::vector<std::string>& columns);

// Shows a whole stored result: as one row in JSON, else a row per value. Formats for people omit the samples.
Table record_table(const StoredResult& stored, const ResultRow& labelled, TableFormat format);
Table metrics_table(const Result& result);

}  // namespace nightbench
