// The two layouts of the KV-cache bucket experiments.

#include <algorithm>

#include "base/json.h"
#include "base/statistics/estimates.h"
#include "base/units.h"
#include "formats/exports.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

using Ordered = nlohmann::ordered_json;
using KeyParts = std::vector<std::pair<std::string, Value>>;

struct StepsLayout {
  const char* name;
  std::vector<std::string> implied;  // parameters that a point's key or its lists' names already give
  KeyParts (*key)(const Result& result);
  Ordered (*list)(const Result& result, const std::string& prefix);
};

std::string python_spelling(const Value& value) {
  if (value.is_bool()) return value.flag() ? "True" : "False";
  return value.spelled();
}

Ordered lists_of(const Result& result, const StepsLayout& layout) {
  Ordered lists = Ordered::object();
  if (result.metrics.contains("generate.latency")) {
    lists[fmt::format("compile_{}_steps", param(result.params, "new_tokens").integer())] =
        layout.list(result, "generate");
  }
  if (!result.params.contains("decode_steps")) return lists;
  for (const Value& steps : param(result.params, "decode_steps").list()) {
    const std::string name = fmt::format("decode_{}_steps", steps.integer());
    if (result.metrics.contains(name + ".latency")) lists[name] = layout.list(result, name);
  }
  return lists;
}

std::string write_steps(const LazyList<Result>& points, const StepsLayout& layout) {
  // Whatever else differs joins the key, so that no point hides another or passes for its like.
  std::vector<std::string> further = differing_circumstances(points);
  std::erase_if(further,
                [&](const std::string& name) { return std::ranges::count(layout.implied, name) > 0; });
  // Point by point, since an ordered object takes a search of all its keys to add one.
  std::set<std::string> keys;
  std::string members;
  for (const Result& result : points) {
    if (!result.origin || !result.params.contains("decode_steps"))
      needed_samples(result, "generate.latency", layout.name);
    KeyParts parts = layout.key(result);
    const Params known = circumstances(result);
    for (const std::string& name : further) {
      if (known.contains(name)) parts.emplace_back(name, known.at(name));
    }
    std::vector<std::string> texts;
    for (const auto& [name, value] : parts) texts.push_back(name + "=" + python_spelling(value));
    const std::string key = "(" + join(texts, ", ") + ")";
    if (!keys.insert(key).second)
      throw input_error("{} would give two points the key {}; narrow the filter", layout.name, key);
    if (const Ordered lists = lists_of(result, layout); !lists.empty()) {
      const std::string alone = Ordered{{key, lists}}.dump(4);
      members.append(members.empty() ? "" : ",").append(alone, 1, alone.rfind('\n') - 1);
    }
  }
  return "{" + members + "\n}\n";
}

KeyParts named_params(const Result& result, const std::vector<std::pair<const char*, const char*>>& names) {
  KeyParts parts;
  for (const auto& [theirs, ours] : names) {
    if (result.params.contains(ours)) parts.emplace_back(theirs, param(result.params, ours));
  }
  return parts;
}

// "(dim=256, dynamic=True, attn_map=math)".
void read_steps_key(const std::string& key, Measurement& measurement) {
  std::vector<std::string> parts;
  for (const std::string& part : split(key.substr(1, key.size() - 2), ',')) {
    // A comma may stand inside a value.
    const bool goes_on = !parts.empty() && part.find('=') == std::string::npos;
    goes_on ? parts.back().append(",").append(part) : parts.emplace_back(part);
  }
  for (const std::string& part : parts) {
    const size_t equals = part.find('=');
    if (equals == std::string::npos) throw input_error("expected NAME=VALUE in the key");
    const std::string name(trim(part.substr(0, equals)));
    const std::string text(trim(part.substr(equals + 1)));
    const Value value = infer_scalar(text);
    if (name == "dim" && value.is_integer()) measurement.result.model.hidden_size = value.integer();
    if (text != "None")
      measurement.set_parameter(name == "attn_map"         ? "attn_backend"
                                : name == "max_new_tokens" ? "new_tokens"
                                                           : name,
                                encode(value));
  }
}

// The first run is cold. The next two are warm-ups as well for as long as they are far slower than the rest.
size_t cold_runs(const std::vector<double>& times) {
  constexpr size_t kMostColdRuns = 3;
  if (times.size() < 2) return 0;
  size_t cold = std::min(kMostColdRuns, times.size() - 1);
  const double steady = median({times.begin() + static_cast<std::ptrdiff_t>(cold), times.end()});
  while (cold > 1 && times[cold - 1] <= 1.25 * steady) --cold;
  return cold;
}

void read_steps_list(const Json& point, const std::string& name, ReadContext& context,
                     Measurement& measurement) {
  const std::vector<std::string> words = split(name, '_');
  if (words.size() != 3 || (words[0] != "compile" && words[0] != "decode") || words[2] != "steps")
    throw input_error("expected compile_N_steps or decode_N_steps");
  const Value steps = find_parameter("new_tokens")->read(words[1]);
  const bool from_cold = words[0] == "compile";
  const std::string metric = from_cold ? "generate" : fmt::format("decode_{}_steps", steps.integer());
  Params& params = measurement.result.params;
  if (!from_cold) {
    Value::List lengths = params.contains("decode_steps") ? params["decode_steps"].list() : Value::List{};
    lengths.insert(std::ranges::upper_bound(lengths, steps, value_less), steps);
    params["decode_steps"] = lengths;
  } else if (params.emplace("new_tokens", steps).first->second != steps) {
    throw input_error("the point has {} new tokens", params["new_tokens"].spelled());
  }

  const bool bare = point.at(name).is_array();
  std::vector<double> times = bare ? numbers_in(point, name) : numbers_in(point.at(name), "time");
  const std::vector<double> rates = bare ? std::vector<double>{} : numbers_in(point.at(name), "throughput");
  if (times.empty() || rates.size() > times.size())
    throw input_error("it has no times, or more throughputs than times");
  if (bare) {
    const std::map<std::string, int> places = {{"s", 0}, {"ms", -3}, {"us", -6}, {"ns", -9}};
    for (double& time : times) time = shift_decimal(time, places.at(context.unit.value_or("ms")));
    context.used_unit = true;
    if (!context.unit)
      context.notes.insert("took times that name no unit as milliseconds; --unit says otherwise");
  }
  measurement.add_samples(metric + ".latency", "s", times);
  measurement.add_samples(metric + ".throughput", "tokens/s", rates);
  // Throughputs line up with the last of the times.
  const size_t warmups = !rates.empty() ? times.size() - rates.size() : from_cold ? cold_runs(times) : 0;
  for (size_t run = 0; run < warmups; ++run)
    measurement.result.metrics.at(metric + ".latency").warmups.insert(run);
  if (warmups > 0) {
    context.notes.insert(rates.empty() ? "took each point's first run as a warm-up, and the next two if they "
                                         "are a quarter slower than the rest"
                                       : "took the first times, which have no throughput, as warm-ups");
  }
}

std::vector<Measurement> read_steps(const Document& document, ReadContext& context) {
  std::vector<Measurement> all;
  for (const auto& point : document.value.items()) {
    with_context(shorten(point.key(), 200), [&] {
      if (!point.key().starts_with('(') || !point.key().ends_with(')') || !point.value().is_object())
        throw input_error("expected a point, such as \"(dynamic=True)\": {{...}}");
      Measurement& measurement = all.emplace_back();
      measurement.as_written = Json{{point.key(), point.value()}};
      read_steps_key(point.key(), measurement);
      for (const auto& list : point.value().items())
        with_context(shorten(list.key(), 80),
                     [&] { read_steps_list(point.value(), list.key(), context, measurement); });
    });
  }
  return all;
}

// Null unless the document is in one of the two layouts.
const Json* first_steps_list(const Document& document) {
  const auto point = document.value.begin();
  const bool fits =
      !document.value.empty() && point.key().starts_with('(') && point->is_object() && !point->empty();
  return fits ? &point->front() : nullptr;
}

}  // namespace

std::string steps_json(const LazyList<Result>& points) {
  const auto key = [](const Result& result) {
    return named_params(result, {{"max_new_tokens", "new_tokens"},
                                 {"dynamic", "dynamic"},
                                 {"dynamic_length_multiplier", "dynamic_length_multiplier"},
                                 {"attn_backend", "attn_backend"}});
  };
  // Times from the cold run on; throughputs of the measured runs alone.
  const auto list = [](const Result& result, const std::string& prefix) {
    return Ordered{{"time", result.metrics.at(prefix + ".latency").values},
                   {"throughput", needed_samples(result, prefix + ".throughput", "steps-json").measured()}};
  };
  return write_steps(points,
                     {"steps-json",
                      {"new_tokens", "dynamic", "dynamic_length_multiplier", "attn_backend", "decode_steps"},
                      key,
                      list});
}

std::string steps_ms_json(const LazyList<Result>& points) {
  const auto key = [](const Result& result) {
    KeyParts parts = named_params(result, {{"max_sequence_len", "max_sequence_len"},
                                           {"dynamic", "dynamic"},
                                           {"dynamic_length_multiplier", "dynamic_length_multiplier"},
                                           {"attn_map", "attn_backend"}});
    if (result.model.hidden_size) parts.emplace(parts.begin(), "dim", *result.model.hidden_size);
    return parts;
  };
  const auto list = [](const Result& result, const std::string& prefix) {
    Ordered milliseconds = Ordered::array();
    for (const double seconds : result.metrics.at(prefix + ".latency").values)
      milliseconds.push_back(shift_decimal(seconds, 3));
    return milliseconds;
  };
  return write_steps(points, {"steps-ms-json",
                              {"dim", "max_sequence_len", "new_tokens", "dynamic",
                               "dynamic_length_multiplier", "attn_backend", "decode_steps"},
                              key,
                              list});
}

ImportFormat steps_json_format() {
  return {"steps-json",
          [](const Document& document) {
            return first_steps_list(document) != nullptr && first_steps_list(document)->is_object();
          },
          read_steps};
}

ImportFormat steps_ms_json_format() {
  return {"steps-ms-json", [](const Document& document) { return first_steps_list(document) != nullptr; },
          read_steps};
}

}  // namespace nightbench
