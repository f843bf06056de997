#include "storage/results.h"

#include <algorithm>

#include "base/json.h"
#include "base/statistics/estimates.h"
#include "core/engine.h"
#include "core/metrics.h"
#include "storage/blocks.h"
#include "storage/bounds_sql.h"
#include "storage/packed_records.h"
#include "storage/sample_rows.h"

namespace nightbench {
namespace {

template <class T>
void read_column(const Query& query, int index, T& member) {
  if (query.is_null(index)) return;
  if constexpr (std::is_same_v<T, std::string>) {
    member = query.text(index);
  } else if constexpr (json_detail::is_a<T, Id>) {
    member.text = query.text(index);
  } else if constexpr (std::is_same_v<T, Status>) {
    member = parse_name<Status>(query.text(index));
  } else if constexpr (std::is_same_v<T, std::optional<int64_t>>) {
    member = query.integer(index);
  } else if constexpr (std::is_assignable_v<T&, bool>) {
    member = query.integer(index) != 0;
  } else {
    member = from_json_text<T>(query.text(index));
  }
}

template <class T>
std::optional<Value> column_value(const T& member) {
  if constexpr (std::is_same_v<T, std::string>) {
    return member.empty() ? std::nullopt : std::optional<Value>(member);
  } else if constexpr (json_detail::is_a<T, Id>) {
    return column_value(member.text);
  } else if constexpr (json_detail::is_a<T, std::optional>) {
    return member ? std::optional<Value>(*member) : std::nullopt;
  } else if constexpr (std::is_same_v<T, bool>) {
    return Value(member ? 1 : 0);
  } else {
    return decoded<Value>(encode(member));
  }
}

// Up to its WHERE. read_result_row() takes the columns in this order.
const std::string& select_rows() {
  static const std::string sql = [] {
    std::string names =
        "number, params, traits, retracted_by, EXISTS (SELECT 1 FROM label_rows WHERE result = number)";
    const ResultRow example;
    ResultRow::columns(example,
                       [&](const char* name, const auto& /*member*/) { names.append(", ").append(name); });
    return "SELECT " + names + " FROM result_rows ";
  }();
  return sql;
}

ResultRow read_result_row(Sqlite& database, const Query& query) {
  ResultRow row;
  row.position = query.integer(0);
  read_column(query, 1, row.params);
  read_column(query, 2, row.traits);
  if (!query.is_null(3)) {
    Query why = database.query("SELECT why FROM withdrawals WHERE position = ?", query.integer(3));
    row.retraction = why.next() ? why.text(0) : "";
  }
  if (query.integer(4) != 0) {
    for (Query label = database.query("SELECT kind, text FROM label_rows WHERE result = ?", row.position);
         label.next();)
      (label.text(0) == "tag" ? row.tags : row.notes).insert(label.text(1));
  }
  int index = 5;
  ResultRow::columns(row, [&](const char* /*name*/, auto& member) { read_column(query, index++, member); });
  const Json hardware = row.hardware_json.empty() ? Json::object() : parse_json(row.hardware_json);
  for (const auto& item : hardware.items()) {
    if (!item.value().is_null()) row.hardware[item.key()] = decoded<Value>(item.value());
  }
  // A record from before secrets were masked may have one.
  if (!row.traits.has_setup) {
    row.params = with_secrets_masked(std::move(row.params), remember_secret);
    row.error = without_secrets(row.error);
  }
  if (row.is_of_own_code()) {
    Query sweep = database.query("SELECT folder FROM sweeps WHERE sweep_id = ?", row.sweep_id.text);
    if (sweep.next()) row.sweep_folder = sweep.text(0);
  }
  row.superseded = database.integer("SELECT 1 FROM result_rows WHERE supersedes = ?", row.id.text) != 0;
  Query metrics = database.query(
      "SELECT metric, unit, coalesce(median, mean) AS value FROM metric_rows WHERE result = ? AND value IS "
      "NOT NULL",
      query.integer(0));
  while (metrics.next()) row.metrics[metrics.text(0)] = {metrics.text(1), metrics.number(2)};
  return row;
}

StoredResult stored_at(Sqlite& database, int64_t position, const std::string& id, const std::string& hash) {
  Query log = database.query("SELECT log FROM result_records WHERE result = ?", position);
  std::string record = log.next() ? stored_record(database, position) : "";
  if (record.empty())
    throw environment_error("the record of result {} is missing or damaged; run nightbench verify", id);
  return {std::move(record), hash, log.text(0)};
}

}  // namespace

std::optional<Value> ResultRow::column(std::string_view name) const {
  std::optional<Value> value;
  columns(*this, [&](std::string_view own, const auto& member) {
    if (own == name) value = column_value(member);
  });
  return value;
}

bool ResultRow::is_of_own_code() const { return !is_import() && runs_own_program(params); }

Params ResultRow::identity() const {
  if (!is_of_own_code()) return params;
  const auto cores = hardware.find("cores");
  return identifying_params(params, traits.reported,
                            cores == hardware.end() ? std::nullopt : std::optional(cores->second.integer()));
}

std::optional<Better> ResultRow::better(const std::string& metric) const {
  if (traits.better.contains(metric)) return traits.better.at(metric);
  const auto percentile = Percentile::parse(metric);
  return percentile && metrics.contains(percentile->metric) ? better(percentile->metric)
                                                            : better_for(metric, metrics.at(metric).unit);
}

void for_each_result(Sqlite& database, const Bounds& bounds, const std::function<void(ResultRow&&)>& visit) {
  const SqlCondition condition = row_condition(bounds);
  const std::string select =
      select_rows() + "WHERE number >= ? AND number < ? AND " + condition.text + " ORDER BY number";
  const auto read = [&](int64_t first, int64_t end) {
    Query query = database.query(select, first, end);
    for (condition.bind_to(query); query.next();) visit(read_result_row(database, query));
  };
  const auto blocks = blocks_within(database, bounds);
  for (const int64_t block : blocks.value_or(std::vector<int64_t>()))
    read(block * kBlockSize, (block + 1) * kBlockSize);
  read(blocks ? first_unsealed(database) : INT64_MIN, INT64_MAX);
}

std::optional<int64_t> for_each_newest(Sqlite& database, const Bounds& bounds, int64_t before,
                                       size_t most_blocks, const std::function<bool(ResultRow&&)>& visit) {
  const SqlCondition condition = row_condition(bounds);
  const std::string select =
      select_rows() + "WHERE number >= ? AND number < ? AND " + condition.text + " ORDER BY number DESC";
  const auto blocks = blocks_within(database, bounds);
  const int64_t unsealed = first_unsealed(database);
  for (int64_t end = std::min(before, database.integer("SELECT max(number) FROM result_rows") + 1);
       end > 0;) {
    const int64_t first = (end - 1) / kBlockSize * kBlockSize;
    if (!blocks || first >= unsealed || std::ranges::binary_search(*blocks, first / kBlockSize)) {
      if (most_blocks-- == 0) return end;
      Query query = database.query(select, first, end);
      for (condition.bind_to(query); query.next();) {
        if (!visit(read_result_row(database, query))) return query.integer(0) + 1;
      }
    }
    end = first;
  }
  return std::nullopt;
}

Samples stored_samples(Sqlite& database, const ResultRow& row, const std::string& metric) {
  Query query = database.query(
      "SELECT unit, first_sample, samples FROM metric_rows WHERE result = ? AND metric = ? AND samples > 0",
      row.position, metric);
  if (!query.next()) return {};
  Samples samples = read_samples(database, row.position, query.integer(1), query.integer(2));
  samples.unit = query.text(0);
  return samples;
}

std::optional<MetricMedian> stored_percentile(Sqlite& database, const ResultRow& row,
                                              const Percentile& percentile) {
  Query summary = database.query(
      "SELECT unit, n, CASE ? WHEN 50 THEN median WHEN 95 THEN p95 END FROM metric_rows WHERE result = ? AND "
      "metric = ?",
      percentile.rank, row.position, percentile.metric);
  if (!summary.next()) return std::nullopt;
  MetricMedian figure{
      summary.text(0), summary.number(2),
      summary.integer(1) >= 0 && std::cmp_less(summary.integer(1), percentile.fewest_samples())};
  if (!summary.is_null(2)) return figure;
  const std::vector<double> values = stored_samples(database, row, percentile.metric).measured();
  if (values.empty()) return std::nullopt;
  figure.median = quantile(values, percentile.rank / 100.0);
  return figure;
}

StoredResult stored_result(Sqlite& database, const ResultRow& row) {
  return stored_at(database, row.position, row.id.text, row.record_sha256);
}

Result whole_result(Sqlite& database, const ResultRow& row) {
  return from_record(stored_result(database, row).record);
}

ResultRow row_of(Sqlite& database, const ResultId& id) {
  Query query = database.query(select_rows() + "WHERE result_id = ?", id);
  if (!query.next()) throw input_error("no result has the id '{}'", id.text);
  return read_result_row(database, query);
}

std::vector<std::string> find_checkpoints(Sqlite& database, const std::string& prefix) {
  std::vector<std::string> hashes;
  Query query = database.query(
      "SELECT checkpoint_sha256 FROM result_rows WHERE checkpoint_sha256 >= ?1 AND checkpoint_sha256 < ?1 || "
      "'g' "
      "UNION SELECT checkpoint_sha256 FROM checkpoint_files WHERE file_sha256 >= ?1 AND file_sha256 < ?1 || "
      "'g'",
      prefix);
  while (query.next()) hashes.push_back(query.text(0));
  return hashes;
}

std::map<std::string, ResultId> checkpoints_named(Sqlite& database, const std::string& model) {
  std::map<std::string, ResultId> found;
  // From one hash to the next in the index, past all the results between.
  for (std::string last;;) {
    Query next = database.query(
        "SELECT checkpoint_sha256, result_id FROM result_rows WHERE model = ? AND checkpoint_sha256 > ? "
        "ORDER BY "
        "checkpoint_sha256, number LIMIT 1",
        model, last);
    if (!next.next()) break;
    last = next.text(0);
    if (!found.emplace(last, ResultId{next.text(1)}).second) break;
  }
  return found;
}

std::vector<std::string> result_columns(Sqlite& database) {
  std::vector<std::string> names;
  Query query = database.query("SELECT name FROM pragma_table_info('results') ORDER BY cid");
  while (query.next()) names.push_back(query.text(0));
  return names;
}

std::vector<std::string> stored_metric_names(Sqlite& database) {
  std::vector<std::string> names;
  for (const auto& entry : stored_fields(database)) {
    if (entry.first.starts_with(kMetricField)) names.push_back(entry.first.substr(kMetricField.size()));
  }
  return names;
}

std::optional<StoredResult> find_result(Sqlite& database, const std::string& id) {
  if (id.empty()) return std::nullopt;
  // Ids are hex digits, so everything that starts with one sorts below it followed by 'g'.
  Query query =
      id == "last"
          ? database.query(
                "SELECT number, result_id, record_sha256 FROM result_rows "
                "ORDER BY number DESC LIMIT 1")
          : database.query(
                "SELECT number, result_id, record_sha256 FROM result_rows "
                "WHERE (result_id >= ?1 AND result_id < ?1 || 'g') OR (job_id >= ?1 AND job_id < ?1 || 'g') "
                "LIMIT 2",
                lowercase(id));
  if (!query.next()) return std::nullopt;
  StoredResult found = stored_at(database, query.integer(0), query.text(1), query.text(2));
  if (query.next())
    throw input_error("more than one result has an id that starts with '{}'; give more digits", id);
  return found;
}

StoredResult require_result(Sqlite& database, const std::string& id) {
  if (auto stored = find_result(database, id)) return std::move(*stored);
  throw input_error("no result has the id '{}'; nightbench query --results lists them", shorten(id, 200));
}

}  // namespace nightbench
