#pragma once

// Single results, as `query --results`, `show` and the dashboard give them.

#include "formats/table.h"
#include "storage/results.h"

namespace nightbench {

// `names` are the parameters to show.
Table results_for_people(const std::vector<ResultRow>& results, const std::vector<std::string>& names,
                         const std::vector<std::string>& metrics);
Table results_for_programs(const std::vector<ResultRow>& results, const std::vector<std::string>& columns);

// In JSON, the record is one row. Other formats get a row per value; those for people omit the samples.
Table record_table(const StoredResult& stored, TableFormat format);
Table metrics_table(const Result& result);

}  // namespace nightbench
