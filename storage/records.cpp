#include "storage/records.h"

#include <fmt/ranges.h>

#include "base/digest.h"
#include "base/json.h"
#include "base/text.h"
#include "core/metrics.h"
#include "core/requests.h"
#include "core/traits.h"
#include "storage/blocks.h"
#include "storage/packed_records.h"
#include "storage/prepared_result.h"
#include "storage/sample_rows.h"

namespace nightbench {
namespace {

using StoredValue = std::optional<Value>;

StoredValue stored_as(const std::string& text) { return text; }
template <class Kind>
StoredValue stored_as(const Id<Kind>& id) {
  return id.empty() ? StoredValue() : StoredValue(id.text);
}
template <class T>
StoredValue stored_as(const std::optional<T>& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? StoredValue(static_cast<int>(*value)) : StoredValue();
  } else {
    return value ? StoredValue(*value) : StoredValue();
  }
}

struct ResultColumns {
  std::vector<std::string_view> names;
  DerivedRows::Row values;
};

ResultColumns columns_for(const Result& result, const std::string& record_sha256) {
  ResultColumns columns;
  columns.names.reserve(40);
  columns.values.reserve(40);
  const auto add = [&](const char* name, const auto& value) {
    columns.names.emplace_back(name);
    columns.values.push_back(stored_as(value));
  };
  const JobIdentity& job = result.job;
  const std::optional<Origin>& origin = result.origin;
  const auto when = [](bool known, const auto& get) { return known ? std::optional(get()) : std::nullopt; };
  add("result_id", result.id);
  add("sweep_id", job.sweep_id);
  add("sweep_name", job.sweep_name);
  add("point_id", job.point_id);
  add("series_id", result.series_id);
  add("job_id", job.id);
  add("trial", when(!origin, [&] { return job.trial; }));
  add("pair_id", job.pair_id);
  add("supersedes", result.supersedes);
  const std::optional<std::string> dropped = too_many_failed(result);
  add("status", name_of(dropped ? Status::failed : result.status));
  add("error", dropped ? dropped : result.error);
  add("flags", to_json_text(result.flags));
  for (const char* name : {"engine", "model", "device", "precision"})
    add(name, when(result.params.contains(name), [&] { return param(result.params, name).spelled(); }));
  add("checkpoint_sha256", when(result.checkpoint.has_value(), [&] { return result.checkpoint->sha256; }));
  add("code_commit", result.code.commit);
  add("code_dirty", result.code.dirty);
  add("machine_id", result.machine_id);
  add("machine_name", result.machine_name);
  add("hardware_class", job.hardware_class);
  add("hardware", when(result.hardware || (origin && !origin->hardware.empty()), [&] {
        return result.hardware ? to_json_text(*result.hardware) : to_json_text(origin->hardware);
      }));
  add("params", to_json_text(result.params));
  add("output_sha256", result.output.sha256);
  add("record_sha256", record_sha256);
  add("source", result.source);
  add("started_at", result.started_at);
  add("finished_at", result.finished_at);
  add("reproduces", result.reproduces);
  add("adaptive", std::optional(result.adaptive));
  add("commit_number", result.code.commit_number);
  add("source_format", when(origin.has_value(), [&] { return origin->format; }));
  add("source_file", when(origin.has_value(), [&] { return origin->file; }));
  add("source_sha256", when(origin.has_value(), [&] { return origin->sha256; }));
  add("measurement", when(origin.has_value(), [&] { return origin->measurement; }));
  add("traits", traits_column(traits_of(result)));
  return columns;
}

DerivedRows::Row metric_row(const std::string& name, const MetricSummary& s) {
  return {name,
          s.unit,
          s.n.value_or(-1),
          stored_as(s.mean),
          stored_as(s.median),
          stored_as(s.p95),
          stored_as(s.stdev),
          stored_as(s.min),
          stored_as(s.max)};
}

DerivedRows::Row discarded_row(size_t position, const DiscardedRun& run) {
  return {static_cast<int64_t>(position), name_of(run.status), to_json_text(run.flags), run.reason,
          stored_as(run.started_at)};
}

DerivedRows::Row request_row(size_t position, const RequestRow& request) {
  DerivedRows::Row row = {static_cast<int64_t>(position)};
  RequestRow::fields(request, [&](const char* /*name*/, const auto& member) {
    row.push_back(stored_as(std::optional(member)));
  });
  return row;
}

// Binds `key` and then the row.
void insert_row(Sqlite& database, std::string_view sql, int64_t key, const DerivedRows::Row& row) {
  Query query = database.query(sql, key);
  for (const StoredValue& value : row) query.bind_value(value);
  query.next();
}

// Several to a statement, which takes SQLite longer to start than to add a row.
void insert_metrics(Sqlite& database, int64_t position, const Result& result,
                    const std::map<std::string, MetricSummary>& summaries) {
  constexpr size_t kMostAtOnce = 32;
  static const std::vector<std::string> inserts = [] {
    constexpr const char* kRow = "(?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    std::vector<std::string> texts = {fmt::format("INSERT OR FAIL INTO metric_rows VALUES {}", kRow)};
    while (texts.size() < kMostAtOnce) texts.push_back(fmt::format("{}, {}", texts.back(), kRow));
    return texts;
  }();
  auto next = summaries.begin();
  size_t first = 0;
  for (size_t left = summaries.size(); left > 0;) {
    const size_t rows = std::min(kMostAtOnce, left);
    Query query = database.query(inserts[rows - 1], position);
    for (const size_t end = left - rows; left > end; --left) {
      const auto& [name, s] = *next++;
      // A metric that has only another tool's summary has no samples.
      const auto samples = result.metrics.find(name);
      const size_t count = samples == result.metrics.end() ? 0 : samples->second.values.size();
      query.bind(name);
      query.bind(s.unit);
      query.bind(s.n.value_or(-1));
      for (const std::optional<double>& figure : {s.mean, s.median, s.p95, s.stdev, s.min, s.max})
        query.bind(figure);
      query.bind(std::exchange(first, first + count));
      query.bind(count);
    }
    query.next();
  }
  insert_samples(database, position, result.metrics);
}

PreparedResult prepared_from(const Result& result, std::string_view record) {
  const std::string hash = sha256(record);
  ResultColumns columns = columns_for(result, hash);
  return {hash, packed_record(record, result), std::move(columns.names), std::move(columns.values),
          summaries_of(result)};
}

}  // namespace

PreparedResult prepare_result(const Result& result) { return prepared_from(result, to_record(result)); }

void insert_prepared(Sqlite& database, const Result& result, const PreparedResult& prepared,
                     std::string_view log) {
  static const std::string insert = fmt::format(
      "INSERT INTO result_rows (number, {}) VALUES (?, {})", fmt::join(prepared.column_names, ", "),
      join(std::vector<std::string>(prepared.column_names.size(), "?"), ", "));
  const int64_t number = extend_chain(database, prepared.record_sha256);
  insert_row(database, insert, number, prepared.columns);
  database.run("INSERT INTO result_records VALUES (?, ?, ?)", number, Blob{prepared.packed_record}, log);
  insert_metrics(database, number, result, prepared.summaries);
  for (size_t position = 0; position < result.discarded.size(); ++position) {
    insert_row(database, "INSERT INTO discarded_rows VALUES (?, ?, ?, ?, ?, ?)", number,
               discarded_row(position, result.discarded[position]));
  }
  for (size_t position = 0; position < result.requests.size(); ++position) {
    insert_row(database,
               "INSERT INTO request_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               number, request_row(position, result.requests[position]));
  }
  for (const auto& [file, checkpoint] : shard_rows(result))
    database.run("INSERT OR IGNORE INTO checkpoint_files VALUES (?, ?)", file, checkpoint);
  if ((number + 1) % kBlockSize == 0) seal_blocks(database);
}

std::string traits_column(const Traits& traits) {
  std::string text;
  Traits::fields(traits, [&](std::string_view name, const auto& member) {
    const std::string value = to_json_text(member);
    // The view `setups` shows the environment even if it is empty.
    if (name != "environment" && is_any_of(value, "null", "false", "[]", "{}")) return;
    text.append(text.empty() ? "{\"" : ",\"").append(name).append("\":").append(value);
  });
  return text + '}';
}

int64_t extend_chain(Sqlite& database, const std::string& record_sha256) {
  std::string head = chain_start();
  int64_t position = 0;
  if (Query last = database.query("SELECT chain_sha256, result FROM chain_rows ORDER BY result DESC LIMIT 1");
      last.next()) {
    head = last.text(0);
    position = last.integer(1);
  }
  position = 1 + std::max(position, database.integer("SELECT max(result) FROM result_records"));
  database.run("INSERT INTO chain_rows VALUES (?, ?)", position, chain_link(head, record_sha256));
  return position;
}

void insert_result(Sqlite& database, const Result& result, std::string_view log) {
  insert_prepared(database, result, prepare_result(result), log);
}

void insert_record(Sqlite& database, const StoredResult& stored) {
  const Result result = from_record(stored.record);
  insert_prepared(database, result, prepared_from(result, stored.record), stored.log);
}

std::vector<ShardRow> shard_rows(const Result& result) {
  std::vector<ShardRow> rows;
  if (!result.checkpoint) return rows;
  for (const CheckpointFile& file : result.checkpoint->files) {
    if (!lowercase(file.name).ends_with(".json")) rows.emplace_back(file.sha256, result.checkpoint->sha256);
  }
  if (const auto& tensors = result.checkpoint->tensors_sha256)
    rows.emplace_back(*tensors, result.checkpoint->sha256);
  return rows;
}

std::string chain_start() { return fmt::format("{:064}", 0); }

std::string chain_link(const std::string& before, const std::string& record_sha256) {
  return sha256(before + record_sha256);
}

std::vector<DerivedRows> derived_rows(std::string_view record) {
  const Result result = from_record(record);
  ResultColumns columns = columns_for(result, sha256(record));
  DerivedRows own{"results",
                  fmt::format("SELECT {} FROM result_rows WHERE number = ?", fmt::join(columns.names, ", ")),
                  {std::move(columns.values)}};
  DerivedRows metrics{"metrics",
                      "SELECT metric, unit, n, mean, median, p95, stdev, min, max FROM metric_rows WHERE "
                      "result = ? ORDER BY metric",
                      {}};
  for (const auto& [name, summary] : summaries_of(result)) metrics.rows.push_back(metric_row(name, summary));
  DerivedRows samples{
      "samples",
      "SELECT metric, position, value, warmup FROM sample_values WHERE result = ? ORDER BY metric, position",
      {}};
  for (const auto& [name, taken] : result.metrics) {
    for (size_t position = 0; position < taken.values.size(); ++position) {
      samples.rows.push_back({name, static_cast<int64_t>(position), taken.values[position],
                              static_cast<int>(taken.warmups.contains(position))});
    }
  }
  DerivedRows discarded{"discarded",
                        "SELECT position, status, flags, reason, started_at FROM discarded_rows WHERE result "
                        "= ? ORDER BY position",
                        {}};
  for (const DiscardedRun& run : result.discarded)
    discarded.rows.push_back(discarded_row(discarded.rows.size(), run));
  std::string names = "position";
  const RequestRow example;
  RequestRow::fields(example,
                     [&](const char* name, const auto& /*member*/) { names.append(", ").append(name); });
  DerivedRows requests{
      "requests", "SELECT " + names + " FROM request_rows WHERE result = ? ORDER BY position", {}};
  for (const RequestRow& request : result.requests)
    requests.rows.push_back(request_row(requests.rows.size(), request));
  return {std::move(own), std::move(metrics), std::move(samples), std::move(discarded), std::move(requests)};
}

}  // namespace nightbench
