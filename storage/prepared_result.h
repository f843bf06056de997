#pragma once

// insert_result() in two halves, so that one thread can work out the rows that another stores.

#include "core/result.h"
#include "storage/sqlite.h"

namespace nightbench {

struct PreparedResult {
  std::string record_sha256;
  std::string packed_record;
  std::vector<std::string_view> column_names;  // of result_rows
  std::vector<std::optional<Value>> columns;
  std::map<std::string, MetricSummary> summaries;
};

PreparedResult prepare_result(const Result& result);
// Call it in a transaction. It throws if the job has a result already.
void insert_prepared(Sqlite& database, const Result& result, const PreparedResult& prepared,
                     std::string_view log);

}  // namespace nightbench
