#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string>

#include "base/random.h"
#include "engine/model/gguf_config.h"
#include "engine/model/model.h"
#include "engine/model/quantization.h"

namespace nightbench {

struct GgufTensor {
  uint32_t type;  // ggml's number
  std::vector<size_t> shape;
  std::string bytes;
};
using GgufTensors = std::map<std::string, GgufTensor>;

class GgufWriter {
 public:
  static std::string bytes(const Json& metadata, const GgufTensors& tensors) {
    const auto aligned = [](size_t size) { return (size + 31) / 32 * 32; };
    GgufWriter writer;
    writer.add(uint32_t{3}, uint64_t{tensors.size()}, uint64_t{metadata.size()});
    for (const auto& [key, value] : metadata.items()) {
      writer.add_value(key);
      writer.add(type_of(value));
      writer.add_value(value);
    }
    std::string data;
    for (const auto& [name, tensor] : tensors) {
      data.resize(aligned(data.size()));
      writer.add_value(name);
      writer.add(static_cast<uint32_t>(tensor.shape.size()));
      for (size_t i = tensor.shape.size(); i-- > 0;) writer.add(uint64_t{tensor.shape[i]});
      writer.add(tensor.type, uint64_t{data.size()});
      data += tensor.bytes;
    }
    writer.file_.resize(aligned(writer.file_.size()));
    return writer.file_ + data;
  }

 private:
  static uint32_t type_of(const Json& value) {
    if (value.is_number()) return value.is_number_float() ? 6 : 4;
    return value.is_boolean() ? 7 : value.is_string() ? 8 : 9;
  }

  void add(auto... numbers) {
    const auto add_one = [&](auto number) {
      file_.resize(file_.size() + sizeof number);
      std::memcpy(&file_[file_.size() - sizeof number], &number, sizeof number);
    };
    (add_one(numbers), ...);
  }

  void add_value(const Json& value) {
    if (value.is_string()) {
      add(uint64_t{value.get<std::string>().size()});
      file_ += value.get<std::string>();
    } else if (value.is_array()) {
      add(type_of(value.front()), uint64_t{value.size()});
      for (const Json& item : value) add_value(item);
    } else if (value.is_boolean()) {
      add(value.get<bool>());
    } else if (value.is_number_float()) {
      add(value.get<float>());
    } else {
      add(value.get<uint32_t>());
    }
  }

  std::string file_ = "GGUF";
};

// A GGUF of the architecture llama and the type Q4_K_M, whose tensors are rows of I8 with these bytes.
inline std::string gguf_bytes(const std::map<std::string, std::string>& tensors,
                              const std::string& title = "") {
  GgufTensors rows;
  for (const auto& [name, bytes] : tensors) rows[name] = {24, {bytes.size()}, bytes};
  return GgufWriter::bytes(
      {{"general.architecture", "llama"}, {"general.file_type", 15}, {"general.tags", {title}}}, rows);
}

// A whole model with random weights, whose matrices are Q8_0 where their rows are whole blocks.
struct TinyGguf {
  // `architecture` is a key of own_keys().
  explicit TinyGguf(const std::string& architecture) {
    Json keys = parse_json(R"({"block_count": 2, "embedding_length": 32, "feed_forward_length": 6,
        "attention.head_count": 2, "attention.head_count_kv": 1, "attention.key_length": 4,
        "attention.layer_norm_rms_epsilon": 1e-5, "expert_count": 3, "expert_used_count": 2,
        "expert_feed_forward_length": 2})");
    keys.update(parse_json(own_keys().at(architecture)));
    metadata = {{"general.architecture", architecture}, {"general.file_type", 7}};
    for (const auto& [key, value] : keys.items()) metadata[architecture + "." + key] = value;

    GgufFile header{architecture, "Q8_0", {{"token_embd.weight", {"F32", {11, 32}, {}}}}, metadata};
    if (architecture != "llama") header.tensors["blk.0.ffn_gate_inp.weight"] = {"F32", {}, {}};
    Random random(1);
    for (const Weight& weight : describe_model(gguf_config(header)).weights) {
      for (const WeightPart& part : weight.parts) add(part.places.front(), weight.is_matrix, random);
    }
  }

  static const std::map<std::string, std::string>& own_keys() {
    static const std::map<std::string, std::string> table = {
        {"llama", "{}"},
        {"gpt-oss",
         R"({"attention.sliding_window": 3, "rope.scaling.type": "yarn", "rope.scaling.factor": 4.0,
            "context_length": 64})"},
        {"qwen35moe",
         R"({"attention.recurrent_layers": [true, false], "ssm.time_step_rank": 4, "ssm.group_count": 2,
            "ssm.state_size": 2, "ssm.inner_size": 8, "ssm.conv_kernel": 3, "rope.dimension_count": 2,
            "expert_shared_feed_forward_length": 3})"},
        {"gemma4", R"({"block_count": 3, "attention.sliding_window_pattern": [true, false, false],
            "attention.sliding_window": 3, "attention.key_length_swa": 2, "attention.shared_kv_layers": 1,
            "attention.head_count_kv": [2, 1, 1], "feed_forward_length": [3, 3, 6],
            "embedding_length_per_layer_input": 2, "final_logit_softcapping": 30.0})"}};
    return table;
  }

  std::string bytes() const { return GgufWriter::bytes(metadata, tensors); }

  Json metadata;
  GgufTensors tensors;

 private:
  void add(const TensorPlace& place, bool is_matrix, Random& random) {
    size_t count = 1;
    for (const size_t extent : place.shape) count *= extent;
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random.below(201)) / -200 + (is_matrix ? 0.5F : 0);
    const bool has_blocks = is_matrix && place.shape.back() % 32 == 0;
    const WeightType type = has_blocks ? WeightType::q8_0 : WeightType::f32;
    std::string stored(row_bytes(type, count), 0);
    std::vector<std::byte> encoded(stored.size());
    encode_row(values, type, encoded.data());
    std::memcpy(stored.data(), encoded.data(), stored.size());
    tensors[place.tensor] = {has_blocks ? 8U : 0U, place.shape, stored};
  }
};

}  // namespace nightbench
