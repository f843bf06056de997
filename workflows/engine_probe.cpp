#include "workflows/engine_probe.h"

#include <algorithm>

#include "agent/job/job_runner.h"
#include "agent/profile.h"
#include "base/folders.h"
#include "client/sweep_request.h"
#include "core/known_params.h"
#include "engine/model/presets.h"

namespace nightbench {
namespace {

// The model is pinned apart from the plan, so this only has to make the points valid.
Plan probe_plan(const std::string& sweep, const std::vector<std::string>& sets) {
  Plan plan(parse_sweep(sweep, "engine", sets));
  for (const Axis& axis : plan.definition().forced) {
    if (axis.names.contains("engine") || axis.names.contains("model"))
      throw input_error("--set cannot change the engine or the model here");
  }
  return plan;
}

Result ask_slot(const AgentProfile& machine, size_t slot, EngineTask task, const Params& params,
                const std::optional<PinnedModel>& model, const Notice& notice,
                const std::set<std::string>& named = {}) {
  constexpr Seconds kTimeout = 3600;  // the reference is slow on a large model
  const ScratchFolder work;
  const JobRunner runner{machine, work.path(), {cache_folder()}, notice};
  JobControl control(stop_on_signals());
  auto attempt = runner.run({.params = params, .timeout = kTimeout, .model = model, .named = named}, slot,
                            control, task);
  if (!attempt) throw environment_error("interrupted");
  return std::move(attempt->result);
}

Result ask_engine(EngineTask task, const Params& params, const std::set<std::string>& named,
                  const PinnedModel& model, const Notice& notice) {
  const AgentProfile machine = probe_machine(1);
  const auto device = KnownParams(params).device;
  const auto slot = std::ranges::find_if(machine.slots, [&](const Slot& one) {
    return device == Device::automatic ? one.best : one.hardware.device == device;
  });
  return ask_slot(machine,
                  slot == machine.slots.end() ? 0 : static_cast<size_t>(slot - machine.slots.begin()), task,
                  params, model, notice, named);
}

std::optional<double> only_sample(const Result& result, const std::string& metric) {
  const auto found = result.metrics.find(metric);
  return found == result.metrics.end() ? std::nullopt : std::optional(found->second.values.front());
}

}  // namespace

Result describe_engine_on(const AgentProfile& machine, size_t slot) {
  return ask_slot(machine, slot, EngineTask::describe, with_defaults({}), std::nullopt,
                  [](const std::string&) {});
}

std::vector<CheckOutcome> check_engine(const std::optional<std::string>& model,
                                       const std::vector<std::string>& sets, const Notice& notice,
                                       const DownloadProgress& progress) {
  std::vector<std::pair<std::string, PinnedModel>> models;
  if (model) {
    models.emplace_back(*model, with_context("model " + *model, [&] {
      return pin_model(*model, std::filesystem::current_path(), notice, progress);
    }));
  } else {
    for (const std::string& name : all_names<Architecture>())
      models.emplace_back(name,
                          PinnedModel{.random_config = check_config(parse_name<Architecture>(name), true)});
  }
  // The small models' prompt spans several query tiles, and their decoding crosses a block of keys.
  const std::string precisions = "precision: [fp32, fp16, bf16, int8, int4]";
  std::string sweep = "params: {model: m, batch: 3, prompt_len: 123, new_tokens: 11}\nmatrix: {" +
                      precisions + ", attn_backend: [flash, mem_efficient, math]}";
  if (model) {
    // A GGUF has one precision, and its prompt is long enough for a CPU to requantize.
    sweep = std::filesystem::is_regular_file(models.front().second.path)
                ? "params: {model: m, prompt_len: 17, new_tokens: 4}"
                : "params: {model: m, prompt_len: 9, new_tokens: 4}\nmatrix: {" + precisions + "}";
  }
  const Plan plan = probe_plan(sweep, sets);
  std::vector<CheckOutcome> outcomes;
  for (const auto& [name, pinned] : models) {
    for (size_t point = 0; point < plan.size(); ++point) {
      Result result = ask_engine(EngineTask::check, plan.params(point), plan.stated(point), pinned, notice);
      result.params.erase("model");
      outcomes.push_back({name, result.params, result.status, only_sample(result, "check.error"),
                          only_sample(result, "check.tolerance"), result.error});
    }
  }
  return outcomes;
}

std::vector<double> engine_logits(const std::string& model, const std::vector<int64_t>& tokens,
                                  size_t prefill, const std::vector<std::string>& sets, const Notice& notice,
                                  const DownloadProgress& progress) {
  if (prefill == 0 || prefill > tokens.size())
    throw input_error("--prefill must be from 1 to the number of tokens, {}", tokens.size());
  const int64_t new_tokens = std::ssize(tokens) - static_cast<int64_t>(prefill) + 1;
  const Plan plan = probe_plan(
      fmt::format("params: {{model: m, prompt_len: {}, new_tokens: {}}}", prefill, new_tokens), sets);
  Params params = plan.params(0);
  if (plan.size() > 1 || param(params, "prompt_len") != Value(static_cast<int64_t>(prefill)) ||
      param(params, "new_tokens") != Value(new_tokens)) {
    throw input_error("here --set takes single values, and --tokens and --prefill give the lengths");
  }
  params["tokens"] = Value::List(tokens.begin(), tokens.end());
  const PinnedModel pinned = with_context(
      "model " + model, [&] { return pin_model(model, std::filesystem::current_path(), notice, progress); });
  const Result result = ask_engine(EngineTask::logits, params, plan.stated(0), pinned, notice);
  if (result.status != Status::ok)
    throw Error(result.status == Status::oom ? Fault::out_of_memory : Fault::input,
                result.error.value_or(""));
  return result.metrics.at("logits").values;
}

}  // namespace nightbench
