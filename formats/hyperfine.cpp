// hyperfine's JSON, of versions 1 and 2. A command is one result, and its runs are the samples.

#include "formats/measurement.h"

namespace nightbench {
namespace {

void note_exit_code(const Json& code, Measurement& measurement) {
  if (code != 0)
    measurement.fail(Status::failed, code.is_null()
                                         ? "killed by a signal"
                                         : "exited with status " + shorten(canonical_json(code), 20));
}

void read_hyperfine_run(const Json& run, Measurement& measurement) {
  static const std::map<std::string, std::string> names = {{"time_wall_clock", "wall.latency"},
                                                           {"memory_peak_resident", "peak_memory_bytes"}};
  static const std::map<std::string, std::string> units = {{"second", "s"}, {"byte", "B"}, {"joule", "J"}};
  json_detail::expect(run.is_object(), "a measurement", run);
  for (const auto& item : run.items()) {
    if (item.key() == "exit_code") note_exit_code(item.value(), measurement);
    const auto value = item.value().is_object() ? number_in(item.value(), "value") : std::nullopt;
    if (!value) continue;
    const std::string unit = text_in(item.value(), "unit").value_or("");
    measurement.add_samples(lookup(names, item.key()).value_or(item.key()),
                            lookup(units, unit).value_or(unit), {*value});
  }
}

void read_hyperfine_lists(const Json& entry, Measurement& measurement) {
  const std::vector<double> times = numbers_in(entry, "times");
  measurement.add_samples("wall.latency", "s", times);
  std::vector<double> memory = numbers_in(entry, "memory_usage_byte");
  std::erase(memory, 0);  // where the system does not tell
  measurement.add_samples("peak_memory_bytes", "B", memory);
  measurement.summary("wall.latency", "s") = {.unit = "s",
                                              .mean = number_in(entry, "mean"),
                                              .median = number_in(entry, "median"),
                                              .stdev = number_in(entry, "stddev"),
                                              .min = number_in(entry, "min"),
                                              .max = number_in(entry, "max")};
  for (const std::string part : {"user", "system"}) {
    measurement.summary("time_" + part, "s") = {
        .unit = "s",
        .n = times.empty() ? std::nullopt : std::optional(std::ssize(times)),
        .mean = number_in(entry, part)};
  }
  for (const Json& code : member(entry, "exit_codes")) note_exit_code(code, measurement);
}

// They are all text there. One becomes a number only if that spells it the same, so 3.10 stays apart
// from 3.1.
void read_hyperfine_parameters(const Json& parameters, Measurement& measurement) {
  for (const auto& item : parameters.items()) {
    const Json& value =
        item.value().is_object() && item.value().contains("value") ? item.value().at("value") : item.value();
    const Value typed = value.is_string() ? infer_scalar(value.get<std::string>()) : Value();
    measurement.set_parameter(item.key(),
                              value.is_string() && value == typed.spelled() ? encode(typed) : value);
  }
}

std::vector<Measurement> read_hyperfine(const Document& document, ReadContext& /*context*/) {
  if (const auto version = number_in(document.value, "schema_version"); version > 2)
    throw input_error("this release reads hyperfine's schema up to version 2, not {}", *version);
  const Json& metadata = member(document.value, "metadata");
  std::vector<Measurement> all;
  for (const Json& entry : document.value.at("results")) {
    Measurement& measurement = all.emplace_back();
    measurement.set_parameter("benchmark", member(entry, "command"));
    read_hyperfine_parameters(member(entry, "parameters"), measurement);
    read_hyperfine_lists(entry, measurement);
    for (const Json& run : member(entry, "measurements")) read_hyperfine_run(run, measurement);
    for (const auto& item : entry.items()) {
      if (!is_any_of(item.key(), "command", "parameters", "times", "memory_usage_byte", "mean", "median",
                     "stddev", "min", "max", "user", "system", "exit_codes", "measurements", "summary"))
        measurement.set_unknown(item.key(), item.value());
    }
    measurement.time = text_in(metadata, "start_time");
    measurement.set_metadata("metadata", metadata);
    const Json& platform = member(metadata, "platform");
    measurement.set_hardware("os", lowercase(text_in(platform, "os").value_or("")));
    measurement.set_hardware("arch", member(platform, "architecture"));
  }
  return all;
}

}  // namespace

ImportFormat hyperfine_format() {
  const auto recognises = [](const Document& document) {
    const Json& results = member(document.value, "results");
    return results.is_array() && (results.empty() || results.front().contains("command"));
  };
  return {"hyperfine", recognises, read_hyperfine};
}

}  // namespace nightbench
