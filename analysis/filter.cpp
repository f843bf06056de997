#include "analysis/filter.h"

#include <algorithm>

#include "core/metrics.h"
#include "storage/blocks.h"
#include "storage/imports.h"
#include "storage/sweeps.h"

namespace nightbench {
namespace {

constexpr std::string_view kParamsPrefix = "params.";

template <Named Enum>
Field enum_field(FieldType type) {
  return {type, [](std::string_view token) { return Value(name_of(parse_name<Enum>(lowercase(token)))); }};
}

bool is_late_column(std::string_view name) {
  return name == "date" || name == "reproduces" || name == "commit_number" || name.starts_with("source_");
}

const Fields& column_fields() {
  static const Fields table = [] {
    Fields fields;
    for (const char* name : {"sweep", "sweep_name", "error", "machine", "machine_name", "hardware_class",
                             "source", "source_format", "source_file", "date", "started_at", "finished_at"}) {
      fields[name] = {FieldType::text};
    }
    for (const char* name : {"result_id", "sweep_id", "point_id", "series_id", "job_id", "pair_id",
                             "supersedes", "reproduces", "machine_id", "commit", "code_commit", "checkpoint",
                             "checkpoint_sha256", "output_sha256", "record_sha256", "source_sha256"}) {
      fields[name] = {FieldType::text, {}, true};
    }
    fields["trial"] = fields["commit_number"] = {FieldType::number};
    fields["code_dirty"] = {FieldType::flag};
    fields["status"] = enum_field<Status>(FieldType::text);
    fields["flags"] = enum_field<Flag>(FieldType::list);
    return fields;
  }();
  return table;
}

// A name means every sweep of that name; "last" or the start of an id means one.
Value sweep_meant_by(Sqlite& database, const std::string& reference) {
  const auto id = reference == "last" ? std::nullopt : find_sweep(database, reference);
  if (id) return sweep_progress(database, *id).value().name == reference ? reference : id->text;
  return find_sweep_of_results(database, reference).value_or(SweepId{reference}).text;
}

// Where two things have one name, a column comes before a parameter, and that before a metric.
Fields result_fields(Sqlite& database, const StoredFields& stored) {
  Fields parameters = parameter_fields();
  for (const auto& [field, value] : stored) {
    if (!field.starts_with(kParameterField)) continue;
    if (const std::string name = field.substr(kParameterField.size()); find_parameter(name) == nullptr)
      add_free_field(parameters, name, value);
  }
  Fields fields = column_fields();
  fields["sweep"].read = [&database](std::string_view token) {
    return sweep_meant_by(database, std::string(token));
  };
  add_hardware_fields(fields);
  for (const auto& [name, field] : parameters) {
    // These few give way to a parameter, which a filter could name before they were columns.
    if (is_late_column(name)) fields.erase(name);
    fields.emplace(name, field);
    fields.emplace(std::string(kParamsPrefix) + name, field);
  }
  for (const MetricDefinition& metric : known_metrics())
    fields.emplace(metric.name, Field{.type = FieldType::number, .unit = metric.unit});
  for (const auto& entry : stored) {
    if (entry.first.starts_with(kMetricField))
      fields.emplace(entry.first.substr(kMetricField.size()), Field{FieldType::number});
  }
  return fields;
}

std::optional<Value> value_in(const Params& values, std::string_view name) {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

Reading read_field(const ResultRow& row, const std::string& name) {
  const auto column = [&](std::string_view key) { return value_in(row.columns, key); };
  if (name == "sweep") return {column("sweep_name"), false, column("sweep_id")};
  if (name == "machine") return {column("machine_name"), false, column("machine_id")};
  if (name == "commit") return {column("code_commit"), false, value_in(row.params, "commit")};
  if (name == "checkpoint") return {column("checkpoint_sha256")};
  if (is_late_column(name) && row.params.contains(name)) return {row.params.at(name)};
  if (name == "date")
    return {column("started_at") ? std::optional<Value>(row.text("started_at").substr(0, 10)) : std::nullopt};
  if (column_fields().contains(name)) return {column(name)};
  if (name.starts_with("hardware.") && !row.hardware.empty())
    return {value_in(row.hardware, name.substr(name.find('.') + 1))};
  if (auto value = value_in(row.params, name)) return {std::move(value)};
  if (name.starts_with(kParamsPrefix)) return {value_in(row.params, name.substr(kParamsPrefix.size()))};
  const auto metric = row.metrics.find(name);
  return metric == row.metrics.end() ? Reading{} : Reading{metric->second.median};
}

// Each place where read_field may find the name's value or its alias.
std::vector<std::string> places_of(const std::string& name, const StoredFields& stored) {
  if (name == "sweep") return {"sweep_name", "sweep_id"};
  if (name == "machine") return {"machine_name", "machine_id"};
  if (name == "commit") return {"code_commit", std::string(kParameterField) + name};
  if (name == "checkpoint") return {"checkpoint_sha256"};
  std::vector<std::string> places;
  const auto add_if_stored = [&](std::string_view prefix, const std::string& rest) {
    if (const std::string field = std::string(prefix) + rest; stored.contains(field)) places.push_back(field);
  };
  if (column_fields().contains(name)) {
    places.push_back(name == "date" ? "started_at" : name);
    if (is_late_column(name)) add_if_stored(kParameterField, name);
    return places;
  }
  if (name.starts_with(kHardwareField)) places.push_back(name);
  add_if_stored(kParameterField, name);
  if (name.starts_with(kParamsPrefix)) add_if_stored(kParameterField, name.substr(kParamsPrefix.size()));
  add_if_stored(kMetricField, name);
  return places;
}

// The same bounds, on what is stored in place of the filter's names.
Bounds stored_bounds(const Bounds& bounds, const StoredFields& stored) {
  std::vector<Bounds> parts;
  for (const Bounds& part : bounds.parts) parts.push_back(stored_bounds(part, stored));
  if (bounds.kind == Bounds::Kind::all_of) return Bounds::all_of(std::move(parts));
  if (bounds.kind == Bounds::Kind::one_of) return Bounds::one_of(std::move(parts));
  // A date is only the start of what is stored, and a result with no such field differs from everything.
  const std::vector<std::string> places = places_of(bounds.field, stored);
  const bool is_cut = bounds.field == "date";
  if (bounds.kind == Bounds::Kind::differs && (is_cut || places.empty())) return {};
  for (const std::string& place : places) {
    Bounds& own = parts.emplace_back(bounds);
    own.field = place;
    if (is_cut && own.high && own.high->is_text()) own.high = own.high->text() + "\xFF";
  }
  return Bounds::one_of(std::move(parts));
}

}  // namespace

Filter::Filter(Sqlite& database, const std::string& text) {
  if (trim(text).empty()) return;
  const StoredFields stored = stored_fields(database);
  expression_ = Expression::parse(text, result_fields(database, stored));
  bounds_ = stored_bounds(expression_->bounds(), stored);
}

bool Filter::holds(const ResultRow& row) const {
  return !expression_ ||
         expression_->test([&](const std::string& name) { return read_field(row, name); }) == Truth::yes;
}

Bounds Filter::bounds_in(const SweepId& sweep) const {
  if (sweep.empty()) return bounds_;
  return Bounds::all_of({Bounds{Bounds::Kind::between, {}, "sweep_id", sweep.text, sweep.text}, bounds_});
}

Slice Filter::newest(Sqlite& database, size_t most, const SweepId& sweep, int64_t before) const {
  // Each is some tenths of a second.
  constexpr size_t kSpareBlocks = 400;
  constexpr size_t kSpareRows = 2000;
  Slice slice;
  size_t misses = 0;
  slice.next =
      for_each_newest(database, bounds_in(sweep), before, kSpareBlocks + most / 10, [&](ResultRow&& row) {
        if (!holds(row)) return ++misses <= kSpareRows + most;
        if (slice.rows.size() == most) return false;
        slice.rows.push_back(std::move(row));
        return true;
      });
  return slice;
}

std::string quoted_for_filter(const std::string& text) { return '"' + join(split(text, '"'), "\"\"") + '"'; }

void Filter::for_each(Sqlite& database, const std::function<void(ResultRow&&)>& visit,
                      const SweepId& sweep) const {
  for_each_result(database, bounds_in(sweep), [&](ResultRow&& row) {
    if (holds(row)) visit(std::move(row));
  });
}

std::vector<ResultRow> Filter::select(Sqlite& database, const SweepId& sweep) const {
  std::vector<ResultRow> rows;
  for_each(database, [&](ResultRow&& row) { rows.push_back(std::move(row)); }, sweep);
  return rows;
}

std::vector<ResultRow> select_results(Sqlite& database, const std::string& filter, const SweepId& sweep) {
  const Transaction snapshot(database);
  return Filter(database, filter).select(database, sweep);
}

FieldReader::FieldReader(Sqlite& database, std::string name) : name_(std::move(name)) {
  if (name_ == "hardware") return;
  if (const Fields fields = result_fields(database, stored_fields(database)); !fields.contains(name_))
    throw input_error("unknown name '{}'{}", shorten(name_, 60), suggestion(name_, field_names(fields)));
}

std::optional<Value> FieldReader::read(const ResultRow& row) const {
  return read_field(row, name_ == "hardware" ? "hardware_class" : name_).value;
}

void check_metric_names(Sqlite& database, const std::vector<std::string>& metrics) {
  if (std::ranges::all_of(metrics, [](const std::string& metric) { return find_metric(metric) != nullptr; }))
    return;
  std::vector<std::string> names = stored_metric_names(database);
  for (const MetricDefinition& known : known_metrics()) names.push_back(known.name);
  for (const std::string& metric : metrics) {
    if (std::ranges::count(names, metric) == 0)
      throw input_error("no result has the metric '{}'{}", metric, suggestion(metric, names));
  }
}

}  // namespace nightbench
