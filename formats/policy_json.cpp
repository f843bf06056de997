// The layout of the adaptive-compute experiment: one model on one device, and a record for each policy and
// batch.

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/units.h"
#include "core/metrics.h"
#include "formats/exports.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

using PolicyJson = nlohmann::ordered_json;

PolicyJson whole_number(const std::optional<double>& value) {
  return value ? PolicyJson(std::llround(*value)) : PolicyJson();
}

// None for `controller`, whose work depends on the tokens.
std::optional<std::string> operations_key(const Params& params) {
  if (!params.contains("policy")) return std::nullopt;
  const auto policy = choice<Policy>(params, "policy");
  if (policy == Policy::controller) return std::nullopt;
  if (policy == Policy::budget0) return "budget0";
  if (!params.contains("budget") || (policy != Policy::dense_forced && !params.contains("forced_k")))
    return std::nullopt;
  const int64_t budget = param(params, "budget").integer();
  return policy == Policy::dense_forced ? fmt::format("{}_dense", budget)
                                        : fmt::format("{}_k{}", budget, param(params, "forced_k").integer());
}

PolicyJson policy_record(const Result& result) {
  if (!trial_value(result, "per_token.latency")) needed_samples(result, "per_token.latency", "policy-json");
  const MetricSummary gaps = summaries_of(result).at("per_token.latency");
  const auto milliseconds = [](const std::optional<double>& seconds) {
    return seconds ? PolicyJson(shift_decimal(*seconds, 3)) : PolicyJson();
  };
  PolicyJson record = {{"policy", param(result.params, "policy").text()}};
  for (const char* name : {"batch", "budget", "forced_k"}) {
    if (result.params.contains(name)) record[name] = param(result.params, name).integer();
  }
  record["median_ms"] = milliseconds(gaps.median);
  record["p95_ms"] = milliseconds(gaps.p95);
  record["mean_ms"] = milliseconds(gaps.mean);
  record["n"] = gaps.n ? PolicyJson(*gaps.n) : PolicyJson();
  record["cache_bytes"] = whole_number(trial_value(result, "cache_bytes"));
  return record;
}

Measurement read_policy_heading(const Json& file) {
  Measurement shared;
  for (const auto& item : file.items()) {
    const std::string& key = item.key();
    if (key == "checkpoint_sha256") {
      const std::string hash = lowercase(text_in(file, key).value_or("unknown"));
      if (hash != "unknown" && !is_hex(hash, 64)) throw input_error("checkpoint_sha256 is not 64 hex digits");
      if (hash != "unknown") shared.result.checkpoint = Checkpoint{.sha256 = hash};
    } else if (key == "code_commit") {
      shared.set_commit(text_in(file, key).value_or(""));
    } else if (key == "torch") {
      if (const auto version = text_in(file, key)) shared.result.code.libraries[key] = *version;
    } else if (key == "peak_memory_bytes") {
      shared.add_figure(key, "B", number_in(file, key));
    } else if (key != "records" && key != "analytic_ops_per_token") {
      shared.set_unknown(key == "config" ? "model" : key == "n_new" ? "new_tokens" : key, item.value());
    }
  }
  return shared;
}

std::vector<Measurement> read_policies(const Document& document, ReadContext& context) {
  const Measurement shared = read_policy_heading(document.value);
  if (member(document.value, "device") == "mps") context.notes.insert("its device mps is metal here");
  if (!shared.result.summaries.empty())
    context.notes.insert("gave each result the file's one peak_memory_bytes");
  context.notes.insert("it has summaries and no samples");
  std::vector<Measurement> all;
  for (const Json& record : document.value.at("records")) {
    Measurement& measurement = all.emplace_back(shared);
    const auto seconds = [&](const char* key) {
      const auto milliseconds = number_in(record, key);
      return milliseconds ? std::optional(shift_decimal(*milliseconds, -3)) : std::nullopt;
    };
    const MetricSummary gaps{
        .unit = "s",
        .n = with_context("n", [&] { return decoded<std::optional<int64_t>>(member(record, "n")); }),
        .mean = seconds("mean_ms"),
        .median = seconds("median_ms"),
        .p95 = seconds("p95_ms")};
    if (!gaps.central()) throw input_error("record {} has no median_ms", all.size());
    measurement.summary("per_token.latency", "s") = gaps;
    measurement.add_figure("cache_bytes", "B", number_in(record, "cache_bytes"));
    for (const auto& item : record.items()) {
      if (!is_any_of(item.key(), "n", "mean_ms", "median_ms", "p95_ms", "cache_bytes"))
        measurement.set_unknown(item.key(), item.value());
    }
    if (const auto key = operations_key(measurement.result.params))
      measurement.add_figure("ops_per_token", "ops",
                             number_in(member(document.value, "analytic_ops_per_token"), *key));
  }
  return all;
}

}  // namespace

std::string policy_json(const LazyList<Result>& points) {
  std::vector<std::string> differing = differing_circumstances(points);
  std::erase_if(differing, [](const std::string& name) {
    return is_any_of(name, "policy", "batch", "budget", "forced_k");
  });
  if (!differing.empty())
    throw input_error("policy-json has no place for points that differ in {}; narrow the filter",
                      join(differing, ", "));

  PolicyJson operations = PolicyJson::object();
  PolicyJson records = PolicyJson::array();
  std::optional<double> peak;
  for (const Result& result : points) {
    records.push_back(policy_record(result));
    peak = std::max(peak, trial_value(result, "peak_memory_bytes"));
    if (const auto key = operations_key(result.params);
        key && (!result.origin || trial_value(result, "ops_per_token")))
      operations[*key] = whole_number(trial_value(result, "ops_per_token"));
  }
  const Result first = *points.front();
  const auto text = [&](const char* name) {
    return first.params.contains(name) ? PolicyJson(param(first.params, name).spelled()) : PolicyJson();
  };
  const auto torch = first.code.libraries.find("torch");
  return PolicyJson{
             {"config", text("model")},
             {"checkpoint_sha256", first.checkpoint ? PolicyJson(first.checkpoint->sha256) : PolicyJson()},
             {"device", text("device") == "metal" ? PolicyJson("mps") : text("device")},
             {"torch", torch != first.code.libraries.end() ? PolicyJson(torch->second) : PolicyJson()},
             {"precision", text("precision")},
             {"prompt_len", param(first.params, "prompt_len").integer()},
             {"n_new", param(first.params, "new_tokens").integer()},
             {"code_commit", first.code.commit
                                 ? *first.code.commit + (first.code.dirty == true ? "-dirty" : "")
                                 : "unknown"},
             {"peak_memory_bytes", whole_number(peak)},
             {"analytic_ops_per_token", operations},
             {"records", records}}
             .dump(2) +
         "\n";
}

ImportFormat policy_json_format() {
  const auto recognises = [](const Document& document) {
    const Json& records = member(document.value, "records");
    return records.is_array() && (records.empty() || records.front().contains("policy"));
  };
  return {"policy-json", recognises, read_policies};
}

}  // namespace nightbench
