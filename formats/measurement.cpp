#include "formats/measurement.h"

#include <algorithm>
#include <cctype>

namespace nightbench {
namespace {

// Other characters could not be named in a filter.
std::string plain_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return (c > 127 || std::isalnum(c) == 0) && c != '.'; }, '_');
  return name.empty() ? "_" : name;
}

void for_each_leaf(const std::string& name, const Json& value,
                   const std::function<void(const std::string&, const Value&)>& visit) {
  if (value.is_object()) {
    for (const auto& item : value.items()) for_each_leaf(name + "." + item.key(), item.value(), visit);
  } else if (value.is_array()) {
    if (!value.empty()) visit(name, canonical_json(value));
  } else if (value.is_number_unsigned() && !std::in_range<int64_t>(value.get<uint64_t>())) {
    visit(name, canonical_json(value));
  } else if (!value.is_null()) {
    visit(name, decoded<Value>(value));
  }
}

std::optional<Value> as_known_parameter(const Parameter& known, const Value& value) {
  try {
    return known.holds_list() ? std::nullopt : std::optional(known.read(value.spelled()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// In doubt it is a setting, since rows that are wrongly apart mislead less than rows that are wrongly pooled.
bool names_a_measurement(const std::string& name) {
  const std::string plain = lowercase(plain_name(name));
  const std::vector<std::string> words = split(plain, '_');
  const auto has_word = [&](auto... these) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_any_of(word, these...); });
  };
  if (has_word("slo", "slos", "target", "limit", "threshold", "timeout", "budget", "max", "min", "cap") ||
      is_any_of(words.back(), "len", "length") || plain.ends_with("request_rate"))
    return false;
  const bool is_percentile = words.size() > 1 && words[0].size() > 2 && words[0].starts_with('p') &&
                             parse_number(words[0].substr(1));
  return is_percentile || is_any_of(words[0], "mean", "median", "avg", "std", "stddev", "peak") ||
         has_word("throughput", "goodput", "latency", "tps", "elapsed", "speedup", "watts", "energy", "power",
                  "hit") ||
         plain.ends_with("_t_s") || plain.ends_with("_per_s") || plain.ends_with("_per_second") ||
         (plain.starts_with("total_") && plain.ends_with("_tokens"));
}

}  // namespace

Measurement::Measurement() {
  result.source = kImportSource;
  result.status = Status::ok;
  result.origin.emplace();
}

void Measurement::set_parameter(const std::string& name, const Json& value) {
  for_each_leaf(name, value, [&](const std::string& path, const Value& leaf) {
    if (path == "commit") {
      set_commit(leaf.spelled());
      return;
    }
    std::string plain = plain_name(path);
    const Parameter* known = find_parameter(plain);
    const std::optional<Value> fitting = known != nullptr ? as_known_parameter(*known, leaf) : leaf;
    // Neither of two values may be lost, since rows that differ in either must not be pooled.
    if (!fitting) plain = "source." + plain;
    while (result.params.contains(plain) && result.params.at(plain) != fitting.value_or(leaf))
      plain = "source." + plain;
    result.params[plain] = fitting.value_or(leaf);
  });
}

void Measurement::set_unknown(const std::string& name, const Json& value) {
  if (value.is_number() && names_a_measurement(name)) {
    add_figure(name, "", value.get<double>());
  } else {
    set_parameter(name, value);
  }
}

void Measurement::set_metadata(const std::string& name, const Json& value) {
  for_each_leaf(name, value,
                [&](const std::string& path, const Value& leaf) { result.origin->metadata[path] = leaf; });
}

void Measurement::set_hardware(const std::string& name, const Json& value) {
  if (value.is_string() && !trim(value.get_ref<const std::string&>()).empty())
    result.origin->hardware[name] = std::string(trim(value.get_ref<const std::string&>()));
}

void Measurement::set_commit(const std::string& text) {
  constexpr std::string_view kDirty = "-dirty";
  if (text.empty() || lowercase(text) == "unknown") return;
  if (text.ends_with(kDirty)) result.code.dirty = true;
  result.code.commit = text.substr(0, text.size() - (text.ends_with(kDirty) ? kDirty.size() : 0));
}

void Measurement::add_samples(const std::string& metric, const std::string& unit,
                              const std::vector<double>& values) {
  if (values.empty()) return;
  Samples& samples = result.metrics.try_emplace(plain_name(metric), Samples{unit, {}, {}}).first->second;
  if (samples.unit != unit) throw input_error("{} is in both '{}' and '{}'", metric, samples.unit, unit);
  if (unit == "s" && std::ranges::min(values) < 0) throw input_error("{} has a time below zero", metric);
  samples.values.insert(samples.values.end(), values.begin(), values.end());
}

void Measurement::add_figure(const std::string& metric, const std::string& unit,
                             std::optional<double> value) {
  if (value)
    summary(metric, unit) = {
        .unit = unit, .n = 1, .mean = value, .median = value, .min = value, .max = value};
}

MetricSummary& Measurement::summary(const std::string& metric, const std::string& unit) {
  return result.summaries.try_emplace(plain_name(metric), MetricSummary{unit}).first->second;
}

void Measurement::fail(Status status, const std::string& reason) {
  result.status = status;
  result.error = reason;
}

void Measurement::settle_id(const char* format) {
  std::erase_if(result.summaries, [](const auto& entry) { return !entry.second.central(); });
  result.origin->format = format;
  as_written = identifying_json(result);
}

Json identifying_json(const Result& result) {
  Json json = encode(result);
  for (const char* key : {"setup", "better", "requests", "models_by_engine"}) json.erase(key);
  for (const char* key : {"tensors_sha256", "hub_file"}) {
    if (result.checkpoint) json.at("checkpoint").erase(key);
  }
  return json;
}

const Json& member(const Json& object, const std::string& key) {
  static const Json absent;
  if (!object.is_null()) json_detail::expect(object.is_object(), "an object", object);
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::optional<double> number_in(const Json& object, const std::string& key) {
  const Json& value = member(object, key);
  if (value == "inf" || value == "-inf") return std::nullopt;
  return with_context(key, [&] { return decoded<std::optional<double>>(value); });
}

std::optional<std::string> text_in(const Json& object, const std::string& key) {
  const auto text =
      with_context(key, [&] { return decoded<std::optional<std::string>>(member(object, key)); });
  return text == "" ? std::nullopt : text;
}

std::vector<double> numbers_in(const Json& object, const std::string& key) {
  const Json& list = member(object, key);
  return list.is_null() ? std::vector<double>{}
                        : with_context(key, [&] { return decoded<std::vector<double>>(list); });
}

}  // namespace nightbench
