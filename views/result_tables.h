#pragma once

// Single results, as `query --results`, `show` and the dashboard give them.

#include "formats/table.h"
#include "storage/results.h"

namespace nightbench {

// `names` are the parameters to show.
Table results_for_people(const std::vector<ResultRow>& results, const std::vector<std::string>& names,
                         const std::vector<std::string>& metrics);
Table results_for_programs(const std::vector<ResultRow>& results, const std::vector<std::string>& columns);

// As JSON, the record as one row. Else a row for each of its values; for people, without the samples.
Table record_table(const StoredResult& stored, TableFormat format);
Table metrics_table(const Result& result);

}  // namespace nightbench
