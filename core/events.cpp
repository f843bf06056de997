#include "core/events.h"

#include <algorithm>

#include "base/overloaded.h"
#include "base/tagged.h"
#include "base/units.h"
#include "core/engine.h"
#include "core/metrics.h"
#include "core/serving/request_metrics.h"

namespace nightbench {
namespace {

void refuse_unknown_keys(const Json& json, const Event& event) {
  std::vector<std::string> keys = {"event"};
  std::visit(
      [&](const auto& kind) {
        kind.fields(kind, [&](const char* key, const auto&) { keys.emplace_back(key); });
      },
      event);
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (std::ranges::count(keys, item.key()) == 0) {
      throw input_error("unknown key '{}'{}", shorten(item.key(), 60), suggestion_or_list(item.key(), keys));
    }
  }
}

std::optional<int64_t> count_of(Result& result, const std::string& name, std::optional<int64_t> told) {
  if (told) note_reported(result, name, find_parameter(name)->read(std::to_string(*told)));
  return result.params.contains(name) ? std::optional(param(result.params, name).integer()) : std::nullopt;
}

void check_lifetime(const std::string& what, Seconds time, std::optional<Seconds> lifetime) {
  constexpr Seconds kSlack = 1;  // a device has a clock of its own
  if (lifetime && time > *lifetime + kSlack)
    throw input_error("{} {:.3g} s, but the process ran for only {:.3g} s; is its unit right?", what, time,
                      *lifetime);
}

void apply_generation(const GenerationEvent& generation, Result& result, std::optional<Seconds> lifetime) {
  const std::vector<double>& times = generation.token_times;
  const auto batch = count_of(result, "batch", generation.batch);
  const auto prompt_len = count_of(result, "prompt_len", generation.prompt_len);
  add_generation(result.metrics, generation, batch, prompt_len);
  check_lifetime("token_times ends at", times.back(), lifetime);
  if (is_of_black_box(result.params) && !generation.warmup && !generation.decode_steps &&
      result.params.contains("new_tokens"))
    note_reported(result, "new_tokens", static_cast<int64_t>(times.size()));
}

void apply_samples(const SamplesEvent& samples, Result& result, std::optional<Seconds> lifetime) {
  add_samples(result.metrics, samples);
  const MetricDefinition* known = find_metric(samples.metric);
  // A metric of the engine's own may be an estimate, or a sum over threads.
  if (known != nullptr && known->unit == "s" && !samples.values.empty())
    check_lifetime(samples.metric + " is",
                   to_stored_unit(std::ranges::max(samples.values), samples.unit.value_or("s")).amount,
                   lifetime);
  if (!samples.better) return;
  const Better own = known != nullptr
                         ? known->better
                         : result.better.try_emplace(samples.metric, *samples.better).first->second;
  if (own != samples.better) throw input_error("{} is better {}", samples.metric, name_of(own));
}

// Quantized weights are computed with in another precision, and a sweep may have stated either.
void apply_types(const NumberTypes& types, Result& result) {
  result.types = types;
  const auto weights = find_name<Precision>(types.weights.value_or(""));
  const auto stated = precision_of(result);
  if (weights && is_of_black_box(result.params) && (!stated || name_of(*stated) != types.activations))
    note_reported(result, "precision", name_of(*weights));
}

void apply_event(const Event& event, Result& result, std::optional<Seconds> lifetime) {
  std::visit(
      Overloaded{
          [&](const GenerationEvent& generation) { apply_generation(generation, result, lifetime); },
          [&](const SamplesEvent& samples) { apply_samples(samples, result, lifetime); },
          [&](const RequestsEvent& requests) { add_requests(result, requests); },
          [&](const StatusEvent& status) {
            if (status.status == Status::ok || status.status >= Status::skipped || status.reason.empty()) {
              throw input_error(
                  "a status event needs a reason, and one of failed, oom, timeout, unsupported, "
                  "wrong_output");
            }
            result.status = status.status;
            result.error = shorten(status.reason, 2000);
          },
          [&](const FlagsEvent& flags) {
            result.flags.insert(flags.flags.begin(), flags.flags.end());
            if (flags.reason) add_disturbance(result, *flags.reason);
          },
          [&](const ModelEvent& model) { result.model = static_cast<const ModelShape&>(model); },
          [&](const CodeEvent& code) { result.code = static_cast<const Code&>(code); },
          [&](const TypesEvent& types) { apply_types(types, result); },
          [&](const ImplementationEvent& chosen) {
            JobSetup& setup = result.setup ? *result.setup : result.setup.emplace();
            ImplementationEvent::fields(chosen,
                                        [&](const char* name, const std::optional<std::string>& value) {
                                          if (value) setup.implementation[name] = shorten(*value, 200);
                                        });
          },
          [&](const OutputEvent& output) { result.output = static_cast<const Output&>(output); },
      },
      event);
}

// A misspelt "warmup" must not pass for a measurement, so an unknown key is an error.
Event parse_event(std::string_view line) {
  const Json json = parse_json(line);
  Event event;
  decode_tagged(json, "event", event);
  refuse_unknown_keys(json, event);
  return event;
}

}  // namespace

// With no JSON tree, which for many requests would take more memory than the load that they were.
std::string event_line(const Event& event) {
  return std::visit(
      [](const auto& kind) {
        return to_json_text(kind).insert(1, fmt::format(R"("event":"{}",)", kind.kName));
      },
      event);
}

void apply_events(std::string_view lines, Result& result, std::optional<Seconds> lifetime) {
  int number = 0;
  for (const std::string& line : split(decode_text(lines, "events"), '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    with_context(fmt::format("events line {}", number),
                 [&] { apply_event(parse_event(line), result, lifetime); });
  }
}

}  // namespace nightbench
