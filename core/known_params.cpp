#include "core/known_params.h"

namespace nightbench {
namespace {

std::vector<std::string> arguments_in(const Value& list) { return mapped(list.list(), &Value::text); }

}  // namespace

KnownParams::KnownParams(const Params& params) : engine(&engine_of(params)) {
  const Params complete = with_defaults(params);
  const auto count = [&](const char* name) { return static_cast<size_t>(param(complete, name).integer()); };
  const auto count_unless_auto = [&](const char* name) {
    return complete.contains(name) && param(complete, name).is_integer() ? std::optional(count(name))
                                                                         : std::nullopt;
  };
  const auto text = [&](const char* name) {
    return complete.contains(name) ? std::optional(param(complete, name).text()) : std::nullopt;
  };
  model = text("model");
  device = choice<Device>(complete, "device");
  precision = complete.contains("precision") ? choice<Precision>(complete, "precision") : Precision{};
  batch = count("batch");
  prompt_len = count("prompt_len");
  new_tokens = count("new_tokens");
  attn_backend = choice<AttentionKernel>(complete, "attn_backend");
  max_sequence_len = count("max_sequence_len");
  dynamic = param(complete, "dynamic").flag();
  dynamic_length_multiplier = count("dynamic_length_multiplier");
  compile = param(complete, "compile").flag();
  for (const Value& steps : param(complete, "decode_steps").list())
    decode_steps.push_back(static_cast<size_t>(steps.integer()));
  policy = choice<Policy>(complete, "policy");
  budget = count("budget");
  forced_k = count_unless_auto("forced_k");
  threads = count_unless_auto("threads");
  seed = count("seed");
  warmup = count_unless_auto("warmup");
  repeats = count("repeats");
  if (complete.contains("command")) command = arguments_in(param(complete, "command"));
  repo = text("repo");
  if (complete.contains("build")) build = mapped(param(complete, "build").list(), arguments_in);
}

}  // namespace nightbench
