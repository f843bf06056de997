#pragma once

#include "base/json.h"
#include "core/metrics.h"
#include "formats/imports.h"
#include "tests/support/expect.h"

namespace nightbench {

inline std::vector<Result> imported(const std::string& bytes, const ImportSettings& settings = {}) {
  return mapped(read_import(bytes, "in/night.txt", settings).results,
                [](const StoredResult& stored) { return from_record(stored.record); });
}

inline std::string import_error(const std::string& bytes, const ImportSettings& settings = {}) {
  return error_of([&] { imported(bytes, settings); });
}

inline std::string import_notes(const std::string& bytes) {
  return join(read_import(bytes, "f", {}).notes, "\n");
}

// Each result's figure for the metric, or -1 where it has none.
inline std::vector<double> imported_figures(const std::string& bytes, const std::string& metric) {
  return mapped(imported(bytes),
                [&](const Result& result) { return trial_value(result, metric).value_or(-1); });
}

inline size_t imported_series(const std::string& bytes) {
  return distinct(imported(bytes), &Result::series_id).size();
}

}  // namespace nightbench
