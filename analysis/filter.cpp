#include "analysis/filter.h"

#include <algorithm>

#include "analysis/percentiles.h"
#include "analysis/spilling.h"
#include "core/metrics.h"
#include "storage/blocks.h"
#include "storage/imports.h"
#include "storage/sweeps.h"
#include "storage/tidying.h"

namespace nightbench {
namespace {

constexpr std::string_view kParamsPrefix = "params.";

template <Named Enum>
Field enum_field(FieldType type) {
  return {type, [](std::string_view token) { return Value(name_of(parse_name<Enum>(lowercase(token)))); }};
}

const Fields& column_fields() {
  static const Fields table = [] {
    Fields fields;
    for (const char* name : {"sweep", "sweep_name", "error", "machine", "machine_name", "hardware_class",
                             "source", "source_format", "source_file", "folder", "types.quantization", "date",
                             "started_at", "finished_at"}) {
      fields[name] = {FieldType::text};
    }
    for (const char* name : {"result_id", "sweep_id", "point_id", "series_id", "job_id", "pair_id",
                             "supersedes", "reproduces", "machine_id", "commit", "code_commit", "checkpoint",
                             "checkpoint_sha256", "output_sha256", "record_sha256", "source_sha256"}) {
      fields[name] = {FieldType::text, {}, true};
    }
    fields["trial"] = fields["commit_number"] = {FieldType::number};
    fields["code_dirty"] = fields["retracted"] = {FieldType::flag};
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
    fields.emplace(name, field);
    fields.emplace(std::string(kParamsPrefix) + name, field);
  }
  fields.emplace("quantization", fields.at("types.quantization"));
  // A parameter of that name matches too.
  if (Field& tag = fields.emplace("tag", Field{FieldType::text}).first->second;
      tag.type != FieldType::text && has_tags(database))
    tag = {FieldType::any};
  const auto add_metric = [&](const std::string& name, const Field& field) {
    fields.emplace(name, field);
    for (const int rank : Percentile::kRanks) fields.emplace(fmt::format("{}.p{}", name, rank), field);
  };
  for (const MetricDefinition& metric : known_metrics())
    add_metric(metric.name, {.type = FieldType::number, .unit = metric.unit});
  for (const auto& entry : stored) {
    if (entry.first.starts_with(kMetricField))
      add_metric(entry.first.substr(kMetricField.size()), {FieldType::number});
  }
  return fields;
}

Reading read_field(const ResultRow& row, const std::string& name) {
  if (name == "sweep") return {row.column("sweep_name"), false, row.column("sweep_id")};
  if (name == "machine") return {row.column("machine_name"), false, row.column("machine_id")};
  if (name == "commit") return {row.column("code_commit"), false, lookup(row.params, "commit")};
  if (name == "checkpoint") return {row.column("checkpoint_sha256")};
  if (name == "retracted") return {row.retraction.has_value()};
  if (name == "tag" && !row.tags.empty())
    return {lookup(row.params, name).value_or(join({row.tags.begin(), row.tags.end()}, ",")), false,
            Value(Value::List(row.tags.begin(), row.tags.end()))};
  if (name == "folder") return {row.traits.folder};
  if (name == "types.quantization") return {row.traits.quantization};
  if (name == "date")
    return {row.column("started_at") ? std::optional<Value>(row.started_at.substr(0, 10)) : std::nullopt};
  if (column_fields().contains(name)) return {row.column(name)};
  if (name.starts_with("hardware.") && !row.hardware.empty())
    return {lookup(row.hardware, name.substr(name.find('.') + 1))};
  if (auto value = lookup(row.params, name)) return {std::move(value)};
  if (name == "quantization") return {row.traits.quantization};
  if (name.starts_with(kParamsPrefix)) return {lookup(row.params, name.substr(kParamsPrefix.size()))};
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
  if (column_fields().contains(name)) return {name == "date" ? "started_at" : name};
  if (name.starts_with(kHardwareField) || name == kTagField) places.push_back(name);
  add_if_stored(kParameterField, name);
  if (name.starts_with(kParamsPrefix)) add_if_stored(kParameterField, name.substr(kParamsPrefix.size()));
  add_if_stored(kMetricField, name);
  return places;
}

// The same bounds, on what is stored in place of the filter's names.
Bounds stored_bounds(const Bounds& bounds, const StoredFields& stored) {
  auto parts = mapped(bounds.parts, [&](const Bounds& part) { return stored_bounds(part, stored); });
  if (bounds.kind == Bounds::Kind::all_of) return Bounds::all_of(std::move(parts));
  if (bounds.kind == Bounds::Kind::one_of) return Bounds::one_of(std::move(parts));
  if (is_any_of(bounds.field, "folder", "quantization", "types.quantization", "retracted") ||
      (bounds.field == kTagField && bounds.kind == Bounds::Kind::differs) || Percentile::parse(bounds.field))
    return {};  // these are not listed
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

bool is_on_metric(const Bounds& bounds) { return bounds.field.starts_with(kMetricField); }

Bounds without_metrics(const Bounds& bounds) {
  auto parts = mapped(bounds.parts, without_metrics);
  if (bounds.kind == Bounds::Kind::all_of) return Bounds::all_of(std::move(parts));
  if (bounds.kind == Bounds::Kind::one_of) return Bounds::one_of(std::move(parts));
  return is_on_metric(bounds) ? Bounds{} : bounds;
}

Bounds equal_to(const char* field, const std::string& value) {
  return {Bounds::Kind::between, {}, field, value, value};
}

}  // namespace

Filter::Filter(Sqlite& database, const std::string& text, Judging judging) : database_(&database) {
  if (trim(text).empty()) return;
  const StoredFields stored = stored_fields(database);
  expression_ = Expression::parse(text, result_fields(database, stored));
  sees_retracted_ = expression_->names().contains("retracted");
  bounds_ = stored_bounds(expression_->bounds(), stored);
  for (const std::string& name : expression_->names()) {
    const bool is_percentile = Percentile::parse(name).has_value();
    if (is_percentile) percentiles_.push_back(name);
    if (judging == Judging::whole_points && !column_fields().contains(name) &&
        (is_percentile || stored.contains(std::string(kMetricField) + name)))
      point_metrics_.insert(name);
  }
}

bool Filter::holds(const ResultRow& row) const {
  if (row.retraction && !sees_retracted_) return false;
  std::vector<ResultRow> completed(percentiles_.empty() ? 0 : 1, row);
  add_percentiles(*database_, completed, percentiles_);
  const auto read = [&](const std::string& name) {
    return read_field(completed.empty() ? row : completed.front(), name);
  };
  return !expression_ || expression_->test(read) == Truth::yes;
}

// A median below a bound has a trial below it, so one of the conditions still narrows the search.
Bounds Filter::near_matching_points(Sqlite& database, const Bounds& within) const {
  constexpr size_t kMostNamed = 200;
  const std::vector<Bounds> conditions =
      bounds_.kind == Bounds::Kind::all_of ? bounds_.parts : std::vector{bounds_};
  const auto first = std::ranges::find_if(conditions, [](const Bounds& part) {
    return part.kind == Bounds::Kind::between && is_on_metric(part);
  });
  if (first == conditions.end()) return within;
  Bounds one_sided = *first;
  if (one_sided.low) one_sided.high.reset();

  std::set<std::pair<std::string, std::string>> ids;
  for_each_result(database, Bounds::all_of({within, one_sided}), [&](const ResultRow& row) {
    if (ids.size() <= kMostNamed) ids.emplace(row.series_id.text, row.point_id.text);
  });
  // A trial that failed early may have only its point in common with the others.
  std::vector<Bounds> named;
  for (const auto& [series, point] : ids)
    named.insert(named.end(), {equal_to("series_id", series), equal_to("point_id", point)});
  return ids.size() > kMostNamed ? within : Bounds::all_of({within, Bounds::one_of(std::move(named))});
}

Filter::Selection Filter::selection_in(Sqlite& database, const SweepId& sweep) const {
  const Bounds of_sweep = sweep.empty() ? Bounds{} : equal_to("sweep_id", sweep.text);
  if (!expression_ || point_metrics_.empty())
    return {Bounds::all_of({of_sweep, bounds_}), [this](const ResultRow& row) { return holds(row); }};

  // With no point, its metrics are not known yet.
  const auto test = [&, expression = *expression_](const ResultRow& row, const PointSummary* point) {
    return expression.test([&](const std::string& name) {
      if (!point_metrics_.contains(name) || row.params.contains(name)) return read_field(row, name);
      if (point == nullptr) return Reading{std::nullopt, true};
      return point->figures.contains(name) ? Reading{point->figures.at(name).median} : Reading{};
    });
  };
  const Bounds bounds = near_matching_points(database, Bounds::all_of({of_sweep, without_metrics(bounds_)}));
  RowSpill open;
  for_each_result(database, bounds, [&](ResultRow&& row) {
    std::erase_if(row.metrics, [&](const auto& metric) { return !point_metrics_.contains(metric.first); });
    if ((row.retraction && !sees_retracted_) || test(row, nullptr) == Truth::no) return;
    add_percentiles(database, {&row, 1}, percentiles_);
    open.add(row);
  });
  std::vector<int64_t> chosen;
  for (const Rows& trials : group_results(open.rows())) {
    const PointSummary point = pool_results(trials);
    for (const ResultRow& row : trials) {
      if (test(row, &point) == Truth::yes) chosen.push_back(row.position);
    }
  }
  std::ranges::sort(chosen);
  return {bounds, [positions = std::move(chosen)](const ResultRow& row) {
            return std::ranges::binary_search(positions, row.position);
          }};
}

Slice Filter::newest(Sqlite& database, size_t most, const SweepId& sweep, int64_t before) const {
  // Each is some tenths of a second.
  constexpr size_t kSpareBlocks = 400;
  constexpr size_t kSpareRows = 2000;
  const Selection selection = selection_in(database, sweep);
  Slice slice;
  size_t misses = 0;
  slice.next =
      for_each_newest(database, selection.bounds, before, kSpareBlocks + most / 10, [&](ResultRow&& row) {
        if (!selection.holds(row)) return ++misses <= kSpareRows + most;
        if (slice.rows.size() == most) return false;
        slice.rows.push_back(std::move(row));
        return true;
      });
  return slice;
}

std::string quoted_for_filter(const std::string& text) { return '"' + join(split(text, '"'), "\"\"") + '"'; }

void Filter::for_each(Sqlite& database, const std::function<void(ResultRow&&)>& visit,
                      const SweepId& sweep) const {
  const Selection selection = selection_in(database, sweep);
  for_each_result(database, selection.bounds, [&](ResultRow&& row) {
    if (selection.holds(row)) visit(std::move(row));
  });
}

std::vector<ResultRow> Filter::select(Sqlite& database, const SweepId& sweep) const {
  std::vector<ResultRow> rows;
  for_each(database, [&](ResultRow&& row) { rows.push_back(std::move(row)); }, sweep);
  return rows;
}

Rows spill_results(Sqlite& database, const std::string& filter, const std::vector<std::string>& metrics,
                   Judging judging) {
  const Transaction snapshot(database);
  RowSpill rows;
  Filter(database, filter, judging).for_each(database, [&](ResultRow&& row) {
    add_percentiles(database, {&row, 1}, metrics);
    rows.add(row);
  });
  return rows.rows();
}

std::vector<ResultRow> select_results(Sqlite& database, const std::string& filter, const SweepId& sweep,
                                      Judging judging) {
  const Transaction snapshot(database);
  return Filter(database, filter, judging).select(database, sweep);
}

FieldReader::FieldReader(Sqlite& database, std::string name) : name_(std::move(name)) {
  if (name_ == "hardware") return;
  if (const Fields fields = result_fields(database, stored_fields(database)); !fields.contains(name_))
    throw input_error("unknown name '{}'{}", shorten(name_, 60), suggestion(name_, keys_of(fields)));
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
    const std::string whole = Percentile::parse(metric).value_or(Percentile{metric}).metric;
    if (std::ranges::count(names, metric) + std::ranges::count(names, whole) == 0)
      throw input_error("no result has the metric '{}'{}", metric, suggestion(metric, names));
  }
}

}  // namespace nightbench
