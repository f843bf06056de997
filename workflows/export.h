#pragma once

#include <functional>
#include <string>

#include "base/names.h"
#include "storage/sqlite.h"

namespace nightbench {

enum class ExportFormat { jsonl, csv, steps_json, steps_ms_json, optimum_benchmark, policy_json };
constexpr auto names_of(ExportFormat /*unused*/) {
  return spellings("jsonl", "csv", "steps-json", "steps-ms-json", "optimum-benchmark", "policy-json");
}

// Passes the matching results to `write`, in pieces, and tells `notice` what the format has to leave out.
// Throws an input error, before any piece, if nothing matches or the results do not fit the format.
void export_results(Sqlite& database, const std::string& filter, ExportFormat format,
                    const std::function<void(std::string_view)>& write, const Notice& notice);

}  // namespace nightbench
