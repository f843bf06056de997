// Google Benchmark's JSON. The repetitions of one benchmark share a process, so they are one result's
// samples.

#include <algorithm>

#include "base/units.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

struct BenchmarkRow {
  std::string run;
  std::string aggregate;  // empty for a repetition
};

// An old file marks an aggregate only by its name. A benchmark may be called so too, but then has no kin.
BenchmarkRow identify_row(const Json& row, const std::multiset<std::string>& stems) {
  const auto name = text_in(row, "name");
  if (!name) throw input_error("a row of benchmarks has no name");
  const std::string stem = name->substr(0, name->rfind('_'));
  const std::string suffix = name->substr(std::min(stem.size() + 1, name->size()));
  const bool like_aggregate =
      is_any_of(suffix, "mean", "median", "stddev", "cv", "BigO", "RMS") && stems.count(stem) > 1;
  const bool is_aggregate =
      row.contains("run_type") ? text_in(row, "run_type") == "aggregate" : like_aggregate;
  return {text_in(row, "run_name").value_or(is_aggregate ? stem : *name),
          is_aggregate ? text_in(row, "aggregate_name").value_or(suffix) : ""};
}

std::multiset<std::string> names_and_stems(const Json& rows) {
  std::multiset<std::string> stems;
  for (const Json& row : rows) {
    const std::string name = text_in(row, "name").value_or("");
    stems.insert(name);
    if (std::ranges::any_of(spellings("_mean", "_median", "_stddev", "_cv", "_BigO", "_RMS"),
                            [&](std::string_view suffix) { return name.ends_with(suffix); }))
      stems.insert(name.substr(0, name.rfind('_')));
  }
  return stems;
}

bool is_bookkeeping(const std::string& key) {
  return is_any_of(key, "name", "run_name", "run_type", "family_index", "per_family_instance_index",
                   "repetitions", "repetition_index", "iterations", "time_unit", "aggregate_name",
                   "aggregate_unit", "error_occurred", "error_message", "skipped", "skip_message");
}

bool is_counter(const std::string& key, const Json& value) {
  return key != "threads" && (value.is_number() || value == "inf" || value == "-inf");
}

Measurement start_benchmark(const Json& context, const Json& row, const std::string& run) {
  Measurement measurement;
  measurement.set_parameter("benchmark", run);
  for (const auto& item : row.items()) {
    if (!is_bookkeeping(item.key()) && !is_counter(item.key(), item.value()))
      measurement.set_parameter(item.key(), item.value());
  }
  measurement.time = text_in(context, "date");
  measurement.result.machine_name = text_in(context, "host_name");
  if (const auto version = text_in(context, "library_version"))
    measurement.result.code.libraries["benchmark"] = *version;
  for (const auto& item : context.items()) {
    const bool is_the_tools = is_any_of(item.key(), "date", "host_name", "executable", "num_cpus",
                                        "mhz_per_cpu", "cpu_scaling_enabled", "aslr_enabled", "caches",
                                        "load_avg", "library_version", "json_schema_version");
    is_the_tools ? measurement.set_metadata(item.key(), item.value())
                 : measurement.set_parameter(item.key(), item.value());
  }
  return measurement;
}

void add_benchmark_row(const Json& row, const std::string& aggregate, Measurement& measurement) {
  if (member(row, "error_occurred") == true || member(row, "skipped") == true) {
    measurement.fail(
        member(row, "skipped") == true ? Status::skipped : Status::failed,
        text_in(row, "error_message").value_or(text_in(row, "skip_message").value_or("no reason is given")));
    return;
  }
  static const std::map<std::string, int> places = {{"ns", -9}, {"us", -6}, {"ms", -3}, {"s", 0}};
  const std::string time_unit = text_in(row, "time_unit").value_or("ns");
  if (!places.contains(time_unit)) throw input_error("time_unit is '{}'", shorten(time_unit, 40));
  for (const auto& item : row.items()) {
    const std::string& key = item.key();
    if (is_bookkeeping(key) || key == "threads" || !item.value().is_number()) continue;
    const bool is_time = key == "real_time" || key == "cpu_time";
    const char* unit = is_time                     ? "s"
                       : key == "bytes_per_second" ? "B/s"
                       : key == "items_per_second" ? "items/s"
                                                   : "";
    const double value = is_time ? shift_decimal(item.value().get<double>(), places.at(time_unit))
                                 : item.value().get<double>();
    if (aggregate.empty()) {
      measurement.add_samples(key, unit, {value});
    } else if (aggregate == "mean" || aggregate == "median" || aggregate == "stddev") {
      MetricSummary& summary = measurement.summary(key, unit);
      (aggregate == "mean" ? summary.mean : aggregate == "median" ? summary.median : summary.stdev) = value;
      if (member(row, "repetitions").is_number_unsigned() && row["repetitions"] != 0)
        summary.n = decoded<int64_t>(row["repetitions"]);
    }
  }
}

std::vector<Measurement> read_google_benchmark(const Document& document, ReadContext& context) {
  const Json& rows = document.value.at("benchmarks");
  const std::multiset<std::string> stems = names_and_stems(rows);
  std::vector<Measurement> all;
  std::map<std::string, size_t> by_settings;
  std::map<std::string, size_t> by_run;
  for (const Json& row : rows) {
    const auto [run, aggregate] = identify_row(row, stems);
    if (aggregate == "BigO" || aggregate == "RMS") {
      context.notes.insert("left out its BigO and RMS rows, which are fits and no measurements");
      continue;
    }
    const std::string instance =
        canonical_json({run, member(row, "family_index"), member(row, "per_family_instance_index")});
    if (aggregate.empty() || !by_run.contains(instance)) {
      Measurement started = start_benchmark(member(document.value, "context"), row, run);
      // Two benchmarks may have one name. Their indexes differ, or each counts its repetitions from 0.
      const std::string key = instance + to_json_text(started.result.params);
      if (member(row, "repetition_index") == 0 && aggregate.empty() && !row.contains("family_index"))
        by_settings.erase(key);
      const auto [place, is_new] = by_settings.emplace(key, all.size());
      if (is_new) all.push_back(std::move(started));
      by_run[instance] = place->second;
    }
    Measurement& measurement = all[by_run.at(instance)];
    // With the repetitions at hand, their aggregates add nothing.
    if (aggregate.empty() || measurement.result.metrics.empty())
      with_context(shorten(run, 80), [&, kind = aggregate] { add_benchmark_row(row, kind, measurement); });
  }
  return all;
}

}  // namespace

ImportFormat google_benchmark_format() {
  return {"google-benchmark",
          [](const Document& document) {
            return member(document.value, "benchmarks").is_array() && document.value.contains("context");
          },
          read_google_benchmark};
}

}  // namespace nightbench
