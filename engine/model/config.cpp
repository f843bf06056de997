#include "engine/model/config.h"

#include "core/model_folder.h"
#include "engine/model/families.h"
#include "engine/model/gguf_config.h"

namespace nightbench {
namespace {

FloatType read_dtype(ConfigKeys& keys) {
  const std::string old_spelling = keys.get<std::string>("torch_dtype").value_or("");
  const std::string name = keys.get<std::string>("dtype").value_or(old_spelling);
  if (name == "float16") return FloatType::f16;
  return name == "bfloat16" ? FloatType::bf16 : FloatType::f32;
}

std::optional<RefinementConfig> read_refinement(ConfigKeys& keys) {
  const Json* block = keys.find("refinement");
  if (block == nullptr) return std::nullopt;
  ConfigKeys own(*block, "refinement.");
  const RefinementConfig config{own.size("num_experts", 16), own.size("expert_size"), own.size("shared_size"),
                                own.size("controller_k", 2),
                                static_cast<float>(own.positive("halt_threshold", 1))};
  if (config.experts > 1024 || config.controller_k > config.experts)
    throw input_error("refinement needs controller_k <= num_experts <= 1024");
  own.refuse_the_rest();
  return config;
}

constexpr std::string_view kUnifiedGemma = "gemma4_unified";

// A multimodal checkpoint's model_type is its text model's without "_text".
Architecture read_architecture(ConfigKeys& keys, bool& is_multimodal) {
  const auto type = keys.get<std::string>("model_type");
  if (!type) throw input_error("model_type is missing");
  const std::string known =
      type->starts_with(kUnifiedGemma) ? "gemma4" + type->substr(kUnifiedGemma.size()) : *type;
  is_multimodal = find_name<Architecture>(known + "_text").has_value();
  const auto architecture = find_name<Architecture>(is_multimodal ? known + "_text" : known);
  if (!architecture) {
    throw unsupported_error("the native engine does not implement model_type '{}'; it has {}",
                            shorten(*type, 80), join(all_names<Architecture>(), ", "));
  }
  for (const std::string& name :
       keys.get<std::vector<std::string>>("architectures").value_or(std::vector<std::string>{})) {
    std::string family = type->substr(0, type->find("_text"));
    std::string lower = lowercase(name);
    for (std::string* text : {&family, &lower}) std::erase(*text, '_');
    if (!lower.starts_with(family) || !is_any_of(lower.substr(family.size()), "forcausallm", "lmheadmodel",
                                                 "model", "textmodel", "forconditionalgeneration"))
      keys.refuse("architectures");
  }
  return *architecture;
}

// The text_config, with what it leaves to the config around it.
Json text_model_of(const Json& whole) {
  if (!whole.contains("text_config") || !whole.at("text_config").is_object())
    throw input_error("text_config is missing");
  Json text = whole.at("text_config");
  for (const char* key :
       {"tie_word_embeddings", "dtype", "torch_dtype", "quantization_config", "quantization", "refinement"}) {
    if (whole.contains(key) && text[key].is_null()) text[key] = whole.at(key);
  }
  return text;
}

// Its text model is Gemma 4's without two features, and with another default window.
void spell_out_unified_gemma(Json& text) {
  text["hidden_size_per_layer_input"] = 0;
  text["enable_moe_block"] = false;
  if (!text.contains("sliding_window")) text["sliding_window"] = 1024;
}

}  // namespace

ModelConfig parse_config(std::string_view text, const std::string& file) {
  const std::string clean = decode_text(text, file);
  return with_context(file, [&] {
    const Json whole = parse_json(config_as_json(clean));
    ModelConfig config;
    ConfigKeys outer(whole);
    config.architecture = read_architecture(outer, config.is_multimodal);
    Json json = config.is_multimodal ? text_model_of(whole) : whole;
    if (outer.get<std::string>("model_type")->starts_with(kUnifiedGemma)) spell_out_unified_gemma(json);
    ConfigKeys keys(json, config.is_multimodal ? "text_config." : "");
    config.dtype = read_dtype(keys);
    config.vocabulary = config.architecture == Architecture::gemma3_text ? keys.size("vocab_size", 262'208)
                                                                         : keys.size("vocab_size");
    read_family(keys, config);
    config.refinement = read_refinement(keys);
    config.block_types = keys.get<std::vector<WeightType>>("block_types").value_or(config.block_types);
    keys.refuse_features();
    return config;
  });
}

ModelConfig read_config(const Path& model) {
  if (!std::filesystem::is_directory(model)) return read_gguf_config(model);
  const Path file = model / kConfigFile;
  return parse_config(read_file(file, kMaxConfigBytes), file.native());
}

}  // namespace nightbench
