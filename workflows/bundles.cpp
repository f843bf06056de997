#include "workflows/bundles.h"

#include <algorithm>
#include <cmath>

#include "analysis/filter.h"
#include "analysis/percentiles.h"
#include "analysis/summary.h"
#include "base/digest.h"
#include "formats/bundle.h"
#include "formats/imports.h"
#include "storage/database.h"
#include "storage/records.h"
#include "storage/sweeps.h"
#include "sweeps/masking.h"

namespace nightbench {
namespace {

// Bundles are checked against this, so what it gives for a version and its records must not change.
std::vector<Json> frozen_table(const Bundle& bundle) {
  const std::vector<std::string>& metrics = bundle.metrics;
  Sqlite database = database_of(bundle.results);
  std::vector<ResultRow> rows = select_results(database, "");
  // As they are stored, whatever is taken for a secret today.
  for (ResultRow& row : rows) row.params = whole_result(database, row).params;
  add_percentiles(database, rows, metrics);
  std::vector<Json> table;
  for (const PointSummary& point :
       summarize_points(std::move(rows), bundle.version == 1 ? Pooling::by_series_and_commit
                                                             : Pooling::by_all_that_is_recorded)) {
    Json row = {{"params", encode(point.example.params)}, {"flags", point.flags}, {"results", Json::array()}};
    if (bundle.version > 1)
      row.update({{"folder", encode(point.example.traits.folder)},
                  {"environment", point.example.traits.environment},
                  {"discarded", point.discarded}});
    for (const char* column :
         {"series_id", "hardware_class", "checkpoint_sha256", "code_commit", "code_dirty"})
      row[column] = encode(point.example.column(column));
    for (const ResultRow& trial : point.ok) row["results"].push_back(trial.id.text);
    for (const auto& [metric, figure] : point.figures) {
      if (!metrics.empty() && std::ranges::count(metrics, metric) == 0) continue;
      row.update({{"metric", metric},
                  {"unit", figure.unit},
                  {"trials", figure.trials},
                  {"median", figure.median},
                  {"low", figure.interval ? Json(figure.interval->low) : Json()},
                  {"high", figure.interval ? Json(figure.interval->high) : Json()}});
      table.push_back(row);
    }
  }
  return table;
}

// A machine that fuses a multiplication and an addition may round a median of two otherwise.
bool is_same_row(Json stored, Json computed) {
  if (stored.is_object() && stored["median"].is_number() &&
      std::abs(stored["median"].get<double>() - computed["median"].get<double>()) <=
          1e-15 * std::abs(computed["median"].get<double>()))
    stored["median"] = computed["median"];
  return canonical_json(stored) == canonical_json(computed);
}

}  // namespace

void refuse_if_retracted(const ResultRow& row) {
  if (row.retraction)
    throw input_error("result {} is retracted, and would count again wherever this is imported", row.id.text);
}

void refuse_if_secret(const StoredResult& stored) {
  if (const StoredResult masked = without_secrets(stored);
      masked.record != stored.record || masked.log != stored.log) {
    const Result result = from_record(stored.record);
    throw input_error(
        "result {} has a secret in its {}, which an earlier release stored; leave it out with the filter "
        "'sweep_id != {}', or run its sweep again",
        result.id.text, masked.record != stored.record ? "record" : "log", result.job.sweep_id.text);
  }
}

Sqlite database_of(const std::vector<StoredResult>& results) {
  Sqlite database = scratch_database();
  {
    Transaction transaction(database);
    for (const StoredResult& stored : results) insert_record(database, stored);
    transaction.commit();
  }
  return database;
}

FrozenQuery freeze_query(Sqlite& database, const std::string& filter,
                         const std::vector<std::string>& metrics) {
  const Transaction snapshot(database);
  check_metric_names(database, metrics);
  Bundle bundle{filter, metrics};
  std::set<std::string> sweeps;
  size_t bytes = 0;
  const auto check_size = [](size_t size) {
    if (size > kMaxImportBytes)
      throw input_error("a bundle holds up to {} bytes; narrow the filter", kMaxImportBytes);
  };
  for (const ResultRow& row : select_results(database, filter)) {
    refuse_if_retracted(row);
    if (row.superseded) continue;
    const StoredResult& stored = bundle.results.emplace_back(stored_result(database, row));
    check_size(bytes += stored.record.size() + stored.log.size());
    if (sha256(stored.record) != stored.record_sha256)
      throw environment_error("result {} has been edited; nightbench verify says more", row.id.text);
    refuse_if_secret(stored);
    if (!sweeps.insert(row.sweep_id.text).second) continue;
    if (auto sweep = load_submission(database, row.sweep_id)) {
      mask_secrets(*sweep);
      bundle.sweeps.push_back({{"sweep_id", sweep->id.text},
                               {"file", Path(sweep->file).filename()},
                               {"text", sweep->text},
                               {"sets", sweep->sets}});
    }
  }
  if (bundle.results.empty()) throw input_error("no result matches");
  bundle.table = frozen_table(bundle);
  std::string text = write_bundle(bundle);
  check_size(text.size());
  return {std::move(text), bundle.sha256, bundle.results.size(), bundle.table.size()};
}

BundleCheck check_bundle(const Path& file) {
  Notes notes;
  const std::string text = decode_text(read_file(file, kMaxImportBytes), file);
  const std::vector<Document> lines = read_pasted(text, file, notes);
  Bundle bundle = read_bundle(lines, file);
  // The hashes are of what the lines mean. Another reader might take more from them, so they may hold nothing
  // else.
  std::string meant;
  for (const Document& line : lines) meant += canonical_json(line.value) + "\n";
  if (const auto [ours, theirs] = std::ranges::mismatch(trim(meant), trim(text));
      trim(meant) != trim(text) && bundle.faults.empty())
    bundle.faults.push_back(
        fmt::format("line {} is not as it was written", 1 + std::count(trim(meant).begin(), ours, '\n')));
  BundleCheck check{bundle.sha256, bundle.results.size(), bundle.table.size(), {}, bundle.faults};
  std::set<std::string> seen;
  std::set<std::string> ids;
  for (const StoredResult& stored : bundle.results) {
    const Result result = from_record(stored.record);
    if (result.checkpoint && seen.insert(to_json_text(*result.checkpoint)).second)
      check.checkpoints.push_back(*result.checkpoint);
    if (!ids.insert(result.id.text).second ||
        (!result.job.id.empty() && !ids.insert("job " + result.job.id.text).second))
      check.faults.push_back(fmt::format("result {} is there twice", result.id.text));
  }
  if (!check.faults.empty()) return check;
  const std::vector<Json> table = frozen_table(bundle);
  const auto [stored, computed] = std::ranges::mismatch(bundle.table, table, is_same_row);
  if (stored != bundle.table.end() || computed != table.end()) {
    check.faults.push_back(fmt::format(
        "row {} of its table does not follow from its samples{}", stored - bundle.table.begin() + 1,
        computed == table.end()
            ? ""
            : fmt::format(", which give {} a median of {}", computed->at("metric").get<std::string>(),
                          computed->at("median").get<double>())));
  }
  return check;
}

}  // namespace nightbench
