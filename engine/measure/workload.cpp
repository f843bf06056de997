#include "engine/measure/workload.h"

#include "base/build_info.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/units.h"
#include "engine/model/cost.h"

namespace nightbench {

Workload::Workload(Path model_path, Params complete)
    : path(std::move(model_path)),
      params(std::move(complete)),
      known(params),
      model(describe_model(read_config(path))),
      settings(settings_for(known, model.config)),
      new_tokens(known.new_tokens) {}

std::unique_ptr<LoadedModel> load_within_memory(Backend& backend, const Workload& workload) {
  const WeightFiles files(workload.path, workload.model);
  const double needed = backend.memory_needed(workload.model, workload.settings);
  if (const double free = backend.memory_free(); needed > free) {
    throw Error(Fault::out_of_memory,
                fmt::format("the job needs {} ({} of it for the KV cache), but {} is free",
                            format_quantity(needed, "B"),
                            format_quantity(cache_bytes(workload.model.config, workload.settings), "B"),
                            format_quantity(free, "B")));
  }
  return backend.load(workload.model, files, workload.settings);
}

NumberTypes number_types(const Backend& backend, const Workload& workload) {
  NumberTypes types = backend.types(workload.settings.precision);
  const std::set<WeightType> blocks = stored_block_types(workload.model);
  if (!blocks.empty() && backend.types(Precision::int8).activations == "int8") types.activations = "int8";
  if (const auto& gguf = workload.model.config.gguf) {
    types.quantization.reset();
    set_gguf_type(types, gguf->type);
    if (types.quantization) return types;
  }
  std::vector<std::string> schemes = mapped(blocks, [](WeightType type) { return name_of(type); });
  if (types.quantization) schemes.push_back(*types.quantization);
  if (!schemes.empty()) types.quantization = join(schemes, "+");
  return types;
}

std::vector<Token> seeded_tokens(uint64_t seed, size_t sequence, size_t count, size_t vocabulary) {
  Random random(Random::mix(seed) + sequence);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random.below(vocabulary));
  return tokens;
}

std::vector<double> logits_after(Session& session, const Settings& settings, std::span<const Token> tokens) {
  session.reset();
  for (size_t count = settings.prompt_len; !tokens.empty(); tokens = tokens.subspan(count), count = 1) {
    if (count > tokens.size())
      throw input_error("prompt_len is {}, but there are only {} tokens", count, tokens.size());
    const std::span<const Token> piece = tokens.first(count);
    std::vector<Token> batch;
    for (size_t sequence = 0; sequence < settings.batch; ++sequence)
      batch.insert(batch.end(), piece.begin(), piece.end());
    session.feed(batch);
  }
  const std::vector<float> logits = session.logits(settings.batch - 1);
  return {logits.begin(), logits.end()};
}

void emit_limits(const DeviceLimits& limits, const Emit& emit) {
  emit(SamplesEvent{"limit.bandwidth", "B/s", {limits.bytes_a_second}});
  emit(SamplesEvent{"limit.compute", "ops/s", {limits.operations_a_second}});
  if (limits.half_operations_a_second)
    emit(SamplesEvent{"limit.compute_16bit", "ops/s", {*limits.half_operations_a_second}});
}

Code describe_engine(const Backend& backend) {
  Code code;
  if (*build_info::commit != '\0') {
    code.commit = build_info::commit;
    code.dirty = build_info::dirty;
  }
  code.compiler = build_info::compiler;
  code.compiler_flags = build_info::flags;
  code.libraries["nightbench"] = build_info::version;
  backend.describe(code);
  return code;
}

}  // namespace nightbench
