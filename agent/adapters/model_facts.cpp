#include "agent/adapters/model_facts.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "core/model_folder.h"
#include "engine/model/gguf.h"

namespace nightbench {
namespace {

// The objects that hold its settings, the outermost first.
std::vector<Json> configs_of(const Path& folder) {
  const Json config =
      parse_json(config_as_json(decode_text(read_file(folder / kConfigFile, kMaxConfigBytes), kConfigFile)));
  return config.contains("text_config") ? std::vector<Json>{config, config.at("text_config")}
                                        : std::vector<Json>(1, config);
}

}  // namespace

void describe_gguf(const Path& file, Result& result) try {
  const MappedGguf gguf(file);
  size_t parameters = 0;
  for (const auto& [name, tensor] : gguf.tensors)
    parameters += std::accumulate(tensor.shape.begin(), tensor.shape.end(), size_t{1}, std::multiplies());
  result.model = {.architecture = gguf.architecture, .parameters = static_cast<int64_t>(parameters)};
  set_gguf_type(result.types, gguf.type.value_or(""));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): see the header
}

bool comes_quantized(const Path& model) {
  if (!std::filesystem::is_directory(model)) {
    Result facts;
    describe_gguf(model, facts);
    return facts.types.quantization.has_value();
  }
  return std::ranges::any_of(configs_of(model), [](const Json& config) {
    return std::ranges::any_of(std::array{"quantization_config", "quantization"}, [&](const char* key) {
      return config.contains(key) && config.at(key).is_object();
    });
  });
}

std::optional<int32_t> first_token_of(const Path& model) {
  const bool is_folder = std::filesystem::is_directory(model);
  const std::vector<Json> configs =
      is_folder ? configs_of(model) : std::vector<Json>(1, MappedGguf(model).metadata);
  // With no such token, a text follows the end of the one before.
  for (const std::string name : {"bos_token_id", "eos_token_id"}) {
    for (const Json& config : configs) {
      const auto token = config.find(is_folder ? name : "tokenizer.ggml." + name);
      if (token != config.end() && token->is_number_integer()) return token->get<int32_t>();
    }
  }
  return std::nullopt;
}

}  // namespace nightbench
