#include "engine/model/weight_files.h"

#include <cstring>

#include "base/json.h"
#include "core/model_folder.h"

namespace nightbench {
namespace {

struct FoundTensor {
  Tensor tensor;
  std::string file;
};

// A checkpoint saved from the bare model lacks the first part of each name.
std::string without_model_prefix(const std::string& name) {
  for (const std::string_view prefix : {"model.", "transformer."}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

// Old releases of transformers saved these constants among the weights.
bool is_saved_constant(const std::string& name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with("rotary_emb.inv_freq");
}

void check_shard_index(const Path& folder, const std::map<std::string, FoundTensor>& found) {
  if (std::filesystem::exists(folder / kWeightsFile) || !std::filesystem::exists(folder / kShardIndexFile))
    return;
  for (const auto& [tensor, shard] : read_shard_index(folder / kShardIndexFile)) {
    const auto entry = found.find(without_model_prefix(tensor));
    if (entry == found.end() || entry->second.file != folder / shard) {
      throw input_error("{}: tensor {} is missing, though the index says that it is here",
                        (folder / shard).native(), tensor);
    }
  }
}

}  // namespace

void check_are_safetensors(const std::vector<std::string>& weight_files) {
  if (weight_files.front().ends_with(".bin"))
    throw unsupported_error("the native engine reads only safetensors, and this model has {}",
                            weight_files.front());
}

WeightFiles::WeightFiles(const Path& folder, const Model& model) : model_(model) {
  std::map<std::string, FoundTensor> found;
  const std::vector<std::string> names = weight_file_names(folder);
  check_are_safetensors(names);
  for (const std::string& name : names) {
    const std::string path = folder / name;
    const MappedFile& file = *files_.emplace_back(std::make_unique<MappedFile>(path));
    for (auto& [key, tensor] : with_context(path, [&] { return parse_safetensors(file.bytes()); })) {
      const auto [entry, added] =
          found.try_emplace(without_model_prefix(key), FoundTensor{std::move(tensor), path});
      if (!added) throw input_error("{}: tensor {} is also in {}", path, key, entry->second.file);
    }
  }
  check_shard_index(folder, found);

  if (const auto head = found.find("lm_head.weight"); head != found.end() && model.config.tied_embeddings) {
    // A tied checkpoint may hold the shared matrix under either name, or both.
    const std::string table = without_model_prefix(model.weights.front().parts.front().tensor);
    if (found.try_emplace(table, head->second).first->second.tensor.bytes != head->second.tensor.bytes) {
      throw input_error("{}: tensor lm_head.weight differs from the embeddings, but config.json ties them",
                        head->second.file);
    }
    found.erase(head);
    release_pages();
  }

  for (const Weight& weight : model.weights) {
    std::vector<Part>& parts = parts_.emplace_back();
    for (const WeightPart& part : weight.parts) {
      const auto entry = found.extract(without_model_prefix(part.tensor));
      if (!entry) {
        throw input_error("{}: tensor {} is missing",
                          (folder / (names.size() == 1 ? names[0] : kShardIndexFile)).native(), part.tensor);
      }
      const auto& [tensor, file] = entry.mapped();
      const auto type = tensor.float_type();
      if (!type)
        throw unsupported_error("{}: tensor {} is {}; only F32, F16 and BF16 are read", file, part.tensor,
                                tensor.dtype);
      if (tensor.shape != weight.stored_shape(part)) {
        throw input_error("{}: tensor {} has shape {}, but config.json implies {}", file, part.tensor,
                          to_json_text(tensor.shape), to_json_text(weight.stored_shape(part)));
      }
      parts.push_back({*type, tensor.bytes, part.rows});
    }
  }
  for (const auto& [name, left] : found) {
    if (!is_saved_constant(name))
      throw input_error("{}: tensor {} has no place in the model that config.json describes", left.file,
                        name);
  }
}

void WeightFiles::read_row(WeightId weight, size_t row, std::span<float> out) const {
  auto part = parts_[weight].begin();
  for (; row >= part->rows; ++part) row -= part->rows;
  with_float_type(part->type, [&]<class T>(T) {
    const auto at = [bytes = part->bytes](size_t index) {
      T value{};
      std::memcpy(&value, &bytes[index * sizeof(T)], sizeof(T));
      return widen(value);
    };
    if (model_.weights[weight].kind == Weight::Kind::transposed_matrix) {
      for (size_t column = 0; column < out.size(); ++column) out[column] = at(column * part->rows + row);
    } else {
      for (size_t column = 0; column < out.size(); ++column) out[column] = at(row * out.size() + column);
    }
  });
}

std::vector<float> WeightFiles::read_vector(WeightId weight) const {
  std::vector<float> values(model_.weights[weight].rows);
  for (size_t row = 0; row < values.size(); ++row) read_row(weight, row, {&values[row], 1});
  return values;
}

void WeightFiles::release_pages() const {
  for (const auto& file : files_) file->release_pages();
}

}  // namespace nightbench
