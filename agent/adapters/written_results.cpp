#include "agent/adapters/written_results.h"

#include <algorithm>
#include <cctype>

#include "core/metrics.h"
#include "formats/exports.h"

namespace nightbench {
namespace {

// "BM_copy_64." or "n_depth_4096.".
std::string row_prefix(const Result& row, const std::vector<std::string>& differing) {
  std::vector<std::string> parts;
  for (const std::string& name : differing) {
    if (row.params.contains(name))
      parts.push_back((name == "benchmark" ? "" : name + "_") + param(row.params, name).spelled());
  }
  std::string prefix = join(parts, "_");
  std::ranges::replace_if(prefix, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  constexpr size_t kLongest = 60;
  if (prefix.size() > kLongest)
    prefix = prefix.substr(0, kLongest - 9) + "_" + row.job.point_id.text.substr(0, 8);
  return prefix.empty()
             ? ""
             : (std::isdigit(static_cast<unsigned char>(prefix.front())) != 0 ? "_" : "") + prefix + ".";
}

// Where rows differ in one, it is in their metrics' names, and the sweep's own must be among them.
void note_reported_parameters(const std::vector<Result>& rows, Result& result) {
  for (const char* name : {"precision", "batch", "prompt_len", "new_tokens", "threads"}) {
    Value::List values;
    for (const Result& row : rows) {
      if (row.params.contains(name) && std::ranges::count(values, row.params.at(name)) == 0)
        values.push_back(row.params.at(name));
    }
    const bool contradicted = !values.empty() && result.params.contains(name) &&
                              std::ranges::count(values, result.params.at(name)) == 0;
    if (values.size() == 1 || contradicted) note_reported(result, name, values.front());
  }
}

}  // namespace

void apply_written_results(const ImportedFile& written, const std::string& name, Result& result) {
  std::vector<Result> rows;
  std::map<std::string, std::vector<Result>> having;  // by metric, without their samples
  for (const StoredResult& stored : written.results) {
    const Result& row = rows.emplace_back(from_record(stored.record));
    for (const auto& entry : summaries_of(row))
      having[entry.first].push_back({.source = row.source, .params = row.params});
  }
  std::map<std::string, std::vector<std::string>> differing;
  for (const auto& [metric, those] : having) differing[metric] = differing_circumstances(those);
  Result merged = result;
  std::set<std::string> taken;
  for (const Result& row : rows) {
    for (const auto& entry : summaries_of(row)) {
      const std::string& metric = entry.first;
      // A program of one benchmark gets more, and its metric should keep its name then.
      const bool is_named = row.origin && row.origin->format == "google-benchmark";
      const std::string own =
          row_prefix(row, is_named ? std::vector<std::string>{"benchmark"} : differing.at(metric)) + metric;
      if (!taken.insert(own).second)
        throw input_error(
            "{} has {} twice for one setting; does the command add to the file of an earlier run?", name,
            own);
      if (row.metrics.contains(metric)) merged.metrics[own] = row.metrics.at(metric);
      if (row.summaries.contains(metric)) merged.summaries[own] = row.summaries.at(metric);
    }
    if (row.status != Status::ok && row.status != Status::skipped) {
      merged.status = Status::failed;
      merged.error = fmt::format("{} says: {}", name, row.error.value_or(""));
    }
    merged.code.libraries.insert(row.code.libraries.begin(), row.code.libraries.end());
    if (row.code.commit) merged.code.libraries[row.origin ? row.origin->format : "commit"] = *row.code.commit;
  }
  note_reported_parameters(rows, merged);
  check_metrics(merged);
  result = std::move(merged);
}

bool try_written_results(std::string_view text, const std::string& name, Result& result) {
  std::optional<ImportedFile> written;
  try {
    if (!trim(text).empty()) written = read_import(text, name);
  } catch (const Error&) {
    if (looks_like_results(text)) throw;
  }
  if (written) apply_written_results(*written, name, result);
  return written.has_value();
}

}  // namespace nightbench
