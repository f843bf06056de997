#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/expressions/bounds.h"
#include "core/metrics.h"
#include "core/result.h"
#include "core/traits.h"
#include "storage/sqlite.h"

namespace nightbench {

struct MetricMedian {
  std::string unit;
  double median = 0;
  bool has_too_few_samples = false;  // for a percentile: see Percentile::fewest_samples
};

// A row of the `results` view, with one number for each metric. It is what filters and summaries work on.
// docs/results.md describes the columns. A text or an id is empty where its column is NULL.
struct ResultRow {
  ResultId id;
  SweepId sweep_id;
  std::string sweep_name;
  PointId point_id;
  SeriesId series_id;
  JobId job_id;
  std::optional<int64_t> trial;
  PairId pair_id;
  ResultId supersedes;
  ResultId reproduces;
  Status status = Status::failed;
  std::string error;
  std::set<Flag> flags;
  std::string engine;
  std::string model;
  std::string device;
  std::string precision;
  std::string checkpoint_sha256;
  std::string code_commit;
  std::optional<bool> code_dirty;
  std::optional<int64_t> commit_number;
  MachineId machine_id;
  std::string machine_name;
  ClassId hardware_class;
  std::string hardware_json;
  std::string output_sha256;
  std::string record_sha256;
  std::string source;
  std::string source_format;
  std::string source_file;
  std::string source_sha256;
  std::string measurement;  // of an import: see Origin::measurement
  std::string started_at;
  std::string finished_at;
  bool adaptive = false;  // see Result::adaptive

  Params params;
  Params hardware;       // the known fields of hardware_json
  int64_t position = 0;  // counts results in the order they were stored
  std::map<std::string, MetricMedian> metrics;
  bool superseded = false;                // a later result has replaced this one
  std::optional<std::string> retraction;  // why it was retracted, if it was
  std::set<std::string> tags, notes;
  Traits traits;
  std::string sweep_folder;  // where the user's own code was submitted from, if the database has its sweep

  // Whether the job ran the user's own program: a command, or PyTorch's `entry`.
  bool is_of_own_code() const;
  // identity() is the row's identifying_params(), and chosen() is the chosen_params() among those.
  Params identity() const;
  Params chosen() const { return chosen_params(identity(), source); }
  std::optional<Better> better(const std::string& metric) const;

  bool is_ok() const { return status == Status::ok; }
  bool is_import() const { return source == kImportSource; }
  // For filters and exports, whose users name a column. Nothing for NULL, or for a name that is no column.
  std::optional<Value> column(std::string_view name) const;

  static void columns(auto& self, auto&& field) {
    field("result_id", self.id);
    field("hardware", self.hardware_json);
    NIGHTBENCH_EACH_FIELD(sweep_id, sweep_name, point_id, series_id, job_id, trial, pair_id, supersedes,
                          reproduces, status, error, flags, engine, model, device, precision,
                          checkpoint_sha256, code_commit, code_dirty, commit_number, machine_id, machine_name,
                          hardware_class, output_sha256, record_sha256, source, source_format, source_file,
                          source_sha256, measurement, started_at, finished_at, adaptive);
  }
};

// Visits, in stored order, every result within the bounds, and perhaps others. storage/blocks.h says which
// fields bounds can name. Call it in a transaction.
void for_each_result(Sqlite& database, const Bounds& bounds, const std::function<void(ResultRow&&)>& visit);

// Visits results newest first, starting below the position `before`, until `visit` returns false or
// `most_blocks` have been read. Returns the `before` for the next page, or nothing at the end.
std::optional<int64_t> for_each_newest(Sqlite& database, const Bounds& bounds, int64_t before,
                                       size_t most_blocks, const std::function<bool(ResultRow&&)>& visit);

// Reads one metric's samples without parsing the record (the stored JSON). Empty if the result has none.
Samples stored_samples(Sqlite& database, const ResultRow& row, const std::string& metric);
// Returns nothing if the result has no such metric, or only a summary that lacks this percentile.
std::optional<MetricMedian> stored_percentile(Sqlite& database, const ResultRow& row,
                                              const Percentile& percentile);
StoredResult stored_result(Sqlite& database, const ResultRow& row);
Result whole_result(Sqlite& database, const ResultRow& row);

// Retracted or not. Throws an input error for an id that is not stored.
ResultRow row_of(Sqlite& database, const ResultId& id);

// Finds the checkpoints whose own hash, or a shard's, starts with these hex digits.
std::vector<std::string> find_checkpoints(Sqlite& database, const std::string& prefix);
// Maps each checkpoint hash that a `model` value has resolved to, to the oldest result that used it.
std::map<std::string, ResultId> checkpoints_named(Sqlite& database, const std::string& model);

// The columns of the `results` view.
std::vector<std::string> result_columns(Sqlite& database);
// Lists the names of the metrics in stored results, for checking a filter.
std::vector<std::string> stored_metric_names(Sqlite& database);

// Finds a result by a prefix of its id or its job's id, or "last". Throws an input error if several match.
std::optional<StoredResult> find_result(Sqlite& database, const std::string& id);
// Like find_result(), but throws if nothing matches.
StoredResult require_result(Sqlite& database, const std::string& id);

}  // namespace nightbench
