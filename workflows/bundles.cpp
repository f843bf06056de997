#include "workflows/bundles.h"

#include <algorithm>
#include <cmath>

#include "analysis/filter.h"
#include "analysis/percentiles.h"
#include "analysis/spilling.h"
#include "base/digest.h"
#include "base/spill.h"
#include "formats/bundle.h"
#include "formats/imports.h"
#include "storage/database.h"
#include "storage/records.h"
#include "storage/sweeps.h"
#include "sweeps/masking.h"

namespace nightbench {
namespace {

// Bundles are checked against this, so what it gives for a version and its records must not change.
// `database` holds the bundle's results and nothing else.
LazyList<std::string> frozen_table(Sqlite& database, const Bundle& bundle) {
  const std::vector<std::string>& metrics = bundle.metrics;
  const Transaction snapshot(database);
  RowSpill rows;
  Filter(database, "").for_each(database, [&](ResultRow&& row) {
    // As they are stored, whatever is taken for a secret today.
    if (!row.traits.has_setup) row.params = whole_result(database, row).params;
    add_percentiles(database, {&row, 1}, metrics);
    rows.add(row);
  });
  Spill table;
  for (const PointSummary& point :
       PointSpill().summarize(rows.rows(), bundle.version == 1 ? Pooling::by_series_and_commit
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
      table.add(canonical_json(row));
    }
  }
  return std::move(table).list();
}

// A machine that fuses a multiplication and an addition may round a median of two otherwise.
bool is_same_row(Json stored, Json computed) {
  if (stored.is_object() && stored["median"].is_number() &&
      std::abs(stored["median"].get<double>() - computed["median"].get<double>()) <=
          1e-15 * std::abs(computed["median"].get<double>()))
    stored["median"] = computed["median"];
  return canonical_json(stored) == canonical_json(computed);
}

// One that has been saved otherwise, as with CRLF, is read whole.
Bundle read_bundle_file(const Path& file) {
  const LazyList<std::string> pieces = read_in_pieces(file, kMaxImportBytes);
  if (auto bundle = read_bundle_as_written(pieces, file)) return std::move(*bundle);
  Notes notes;
  const std::string text = decode_text(whole_text(pieces), file);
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
  return bundle;
}

std::optional<std::string> fault_in_table(const LazyList<std::string>& stored,
                                          const LazyList<std::string>& computed) {
  size_t row = 0;
  while (row < std::min(stored.size(), computed.size()) &&
         is_same_row(parse_json(*stored.at(row)), parse_json(*computed.at(row))))
    ++row;
  if (row == std::max(stored.size(), computed.size())) return std::nullopt;
  std::string fault = fmt::format("row {} of its table does not follow from its samples", row + 1);
  if (row == computed.size()) return fault;
  const Json right = parse_json(*computed.at(row));
  return fmt::format("{}, which give {} a median of {}", fault, right.at("metric").get<std::string>(),
                     right.at("median").get<double>());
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

Sqlite database_of(const LazyList<StoredResult>& results) {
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
  Spill submissions;
  RowSpill bundled;
  for (const ResultRow& row : spill_results(database, filter)) {
    refuse_if_retracted(row);
    if (row.superseded) continue;
    bundled.add(row);
    const StoredResult stored = stored_result(database, row);
    check_size(bytes += stored.record.size() + stored.log.size());
    if (sha256(stored.record) != stored.record_sha256)
      throw environment_error("result {} has been edited; nightbench verify says more", row.id.text);
    refuse_if_secret(stored);
    if (!sweeps.insert(row.sweep_id.text).second) continue;
    if (auto sweep = load_submission(database, row.sweep_id)) {
      mask_secrets(*sweep);
      submissions.add(canonical_json({{"sweep_id", sweep->id.text},
                                      {"file", Path(sweep->file).filename()},
                                      {"text", sweep->text},
                                      {"sets", sweep->sets}}));
    }
  }
  if (bundled.size() == 0) throw input_error("no result matches");
  bundle.sweeps = std::move(submissions).list();
  bundle.results = LazyList<StoredResult>::made_by(bundled.size(), [&, rows = bundled.rows()](size_t index) {
    return stored_result(database, *rows.at(index));
  });
  Sqlite own = database_of(bundle.results);
  bundle.table = frozen_table(own, bundle);
  const LazyList<std::string> lines = write_bundle(bundle);
  check_size(total_size(lines));
  return {lines, bundle.sha256, bundle.results.size(), bundle.table.size()};
}

BundleCheck check_bundle(const Path& file) {
  const Bundle bundle = read_bundle_file(file);
  BundleCheck check{bundle.sha256, bundle.results.size(), bundle.table.size(), {}, bundle.faults};
  Sqlite database = scratch_database();
  Transaction filling(database);
  std::set<std::string> seen;
  for (const StoredResult& stored : bundle.results) {
    const Result result = from_record(stored.record);
    if (result.checkpoint && seen.insert(to_json_text(*result.checkpoint)).second)
      check.checkpoints.push_back(*result.checkpoint);
    if (database.integer("SELECT 1 FROM result_rows WHERE result_id = ? OR job_id = ?", result.id,
                         result.job.id) != 0) {
      check.faults.push_back(fmt::format("result {} is there twice", result.id.text));
    } else {
      insert_record(database, stored);
    }
  }
  filling.commit();
  if (!check.faults.empty()) return check;
  if (const auto fault = fault_in_table(bundle.table, frozen_table(database, bundle)))
    check.faults.push_back(*fault);
  return check;
}

}  // namespace nightbench
