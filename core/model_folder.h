#pragma once

// The Hugging Face layout of a model's folder. What is hashed and what is loaded both come from here.

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace nightbench {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kShardIndexFile = "model.safetensors.index.json";
// Only PyTorch and servers load this.
inline constexpr const char* kPickledWeightsFile = "pytorch_model.bin";

// The index that lists the shards of a model whose weights would otherwise be this one file.
inline std::string shard_index_of(const std::string& weights_file) { return weights_file + ".index.json"; }

// What a server reads beside the weights and config.json: mostly the tokenizer. A model has some of these.
inline constexpr std::array kTokenizerFiles = {"added_tokens.json",
                                               "chat_template.jinja",
                                               "chat_template.json",
                                               "generation_config.json",
                                               "merges.txt",
                                               "preprocessor_config.json",
                                               "processor_config.json",
                                               "special_tokens_map.json",
                                               "tekken.json",
                                               "tokenizer.json",
                                               "tokenizer.model",
                                               "tokenizer_config.json",
                                               "vocab.json",
                                               "spiece.model",
                                               "tiktoken.model",
                                               "hf_quant_config.json",
                                               "quant_config.json",
                                               "quantization_config.json",
                                               "quantize_config.json"};
inline constexpr size_t kMaxConfigBytes = size_t{1} << 20;

// Maps tensor names to shard files. Throws an input error if the index is malformed or leaves its folder.
std::map<std::string, std::string> read_shard_index(const Path& index);

// An `unsupported` error for a model's folder that lacks such a file.
Error lacks_model_file(const Path& folder, std::string_view file);

// Python writes Infinity and NaN into a config, which JSON lacks. This makes them null.
std::string config_as_json(std::string text);

// Sorted bytewise, and as transformers chooses: model.safetensors or its shards, else pytorch_model.bin or
// its shards. Else the folder's only .safetensors file. Throws an `unsupported` error if it has none of
// these.
std::vector<std::string> weight_file_names(const Path& folder);

// Not empty, and with no folder part or control character.
bool is_plain_file_name(std::string_view name);

}  // namespace nightbench
