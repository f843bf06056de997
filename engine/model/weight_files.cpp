#include "engine/model/weight_files.h"

#include <cmath>
#include <cstring>

#include "base/json.h"
#include "core/model_folder.h"
#include "engine/model/gguf.h"
#include "engine/model/quantization.h"

namespace nightbench {
namespace {

struct FoundTensor {
  Tensor tensor;
  std::string file;
  bool is_accounted_for = false;
};

// Bare, causal and multimodal models each put their own parts in front of a name.
std::string text_models_name(const std::string& name) {
  for (const std::string_view prefix : {"model.", "transformer.", "language_model."}) {
    if (name.starts_with(prefix) && name.size() < 1000) return text_models_name(name.substr(prefix.size()));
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
    const auto entry = found.find(text_models_name(tensor));
    if (entry == found.end() || entry->second.file != folder / shard) {
      throw input_error("{}: tensor {} is missing, though the index says that it is here",
                        (folder / shard).native(), tensor);
    }
  }
}

// GGUF drops dimensions of 1.
bool are_same_shape(std::vector<size_t> a, std::vector<size_t> b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b;
}

// In safetensors, MXFP4 has neighbours in a byte's two nibbles.
void join_mxfp4(const char* codes, const char* exponents, size_t columns, std::byte* out) {
  for (size_t block = 0; block < columns / 32; ++block, codes += 16) {
    const auto code = [&](size_t i) { return static_cast<uint8_t>(codes[i / 2]) >> i % 2 * 4 & 15; };
    *out++ = static_cast<std::byte>(exponents[block]);
    for (size_t i = 0; i < 16; ++i) *out++ = static_cast<std::byte>(code(i) | code(16 + i) << 4);
  }
}

}  // namespace

void check_are_safetensors(const std::vector<std::string>& weight_files) {
  if (weight_files.front().ends_with(".bin"))
    throw unsupported_error("the native engine reads only safetensors, and this model has {}",
                            weight_files.front());
}

class WeightFiles::Matcher {
 public:
  Matcher(const Path& path, WeightFiles& files)
      : model_(files.model_), sizes_from_(model_.config.gguf ? "its header" : kConfigFile), listing_(path) {
    if (model_.config.gguf) {
      MappedGguf gguf(path);
      files.files_ = std::move(gguf.files);
      for (auto& [name, tensor] : gguf.tensors) found_[text_models_name(name)] = {std::move(tensor), path};
      return;
    }
    const std::vector<std::string> names = weight_file_names(path);
    check_are_safetensors(names);
    listing_ = path / (names.size() == 1 ? names[0] : kShardIndexFile);
    for (const std::string& name : names)
      add_safetensors(path / name, *files.files_.emplace_back(std::make_unique<MappedFile>(path / name)));
    check_shard_index(path, found_);
    if (model_.config.tied_embeddings) tie_head();
  }

  Stored find(const Weight& weight, const WeightPart& part, size_t expert) {
    const auto place = std::ranges::find_if(part.places, [&](const TensorPlace& one) {
      return found_.contains(text_models_name(one.tensor_of(0)));
    });
    const TensorPlace& chosen = place != part.places.end() ? *place : part.places.front();
    const std::string name = chosen.tensor_of(expert);
    const auto& [tensor, file, used] = take(name, chosen.shape);
    const size_t matrices = chosen.is_of_one_expert() ? 1 : weight.experts;
    const size_t before = expert % matrices * chosen.all_rows;
    if (!chosen.exponents.empty()) {
      const Tensor& exponents = take(chosen.exponents, {chosen.shape.begin(), chosen.shape.end() - 1}).tensor;
      const size_t blocks = weight.columns / 32;
      if (tensor.dtype != "U8" || exponents.dtype != "U8" ||
          tensor.bytes.size() != 16 * exponents.bytes.size() ||
          exponents.bytes.size() != matrices * chosen.all_rows * blocks)
        throw input_error("{}: tensor {} and its scales must be U8, with as many bytes as their shapes say",
                          file, name);
      return {&chosen, WeightType::mxfp4, &tensor.bytes[before * blocks * 16],
              &exponents.bytes[before * blocks]};
    }
    const auto type = find_name<WeightType>(tensor.dtype);
    if (!type ||
        (type != weight.type && (is_quantized(*type) || is_quantized(weight.type.value_or(*type))))) {
      throw unsupported_error(
          "{}: tensor {} is {}, where the engine reads only {}", file, name, tensor.dtype,
          weight.type && is_quantized(*weight.type) ? name_of(*weight.type) : "F32, F16 and BF16");
    }
    const size_t bytes = row_bytes(*type, weight.columns);
    if (weight.columns % block_layout(*type).weights != 0 ||
        tensor.bytes.size() / bytes / chosen.all_rows != matrices)
      throw input_error("{}: tensor {} has too few or too many bytes for its shape", file, name);
    return {&chosen, *type, &tensor.bytes[before * bytes], nullptr};
  }

  void refuse_the_rest() const {
    for (const auto& [name, left] : found_) {
      const auto starts = [&own = name](const std::string& start) {
        return own.starts_with(text_models_name(start));
      };
      if (!left.is_accounted_for && !is_saved_constant(name) &&
          std::ranges::none_of(model_.unused_tensors, starts))
        throw input_error("{}: tensor {} has no place in the model that {} describes", left.file, name,
                          sizes_from_);
    }
  }

 private:
  void add_safetensors(const std::string& path, const MappedFile& file) {
    for (auto& [key, tensor] : with_context(path, [&] { return parse_safetensors(file.bytes()); })) {
      const bool is_of_other_media =
          model_.config.is_multimodal && key.find("language_model.") == std::string::npos;
      const auto [entry, added] =
          found_.try_emplace(text_models_name(key), FoundTensor{std::move(tensor), path, is_of_other_media});
      if (!added) throw input_error("{}: tensor {} is also in {}", path, key, entry->second.file);
    }
  }

  // A tied checkpoint may hold the shared matrix under either name, or both.
  void tie_head() {
    const auto head = found_.find("lm_head.weight");
    if (head == found_.end()) return;
    const std::string table = text_models_name(model_.weights.front().parts.front().places.front().tensor);
    if (found_.try_emplace(table, head->second).first->second.tensor.bytes != head->second.tensor.bytes) {
      throw input_error("{}: tensor lm_head.weight differs from the embeddings, but config.json ties them",
                        head->second.file);
    }
    found_.erase(head);
  }

  const FoundTensor& take(const std::string& name, const std::vector<size_t>& shape) {
    const auto entry = found_.find(text_models_name(name));
    if (entry == found_.end()) throw input_error("{}: tensor {} is missing", listing_, name);
    FoundTensor& found = entry->second;
    if (!are_same_shape(found.tensor.shape, shape)) {
      throw input_error("{}: tensor {} has shape {}, but {} implies {}", found.file, name,
                        to_json_text(found.tensor.shape), sizes_from_, to_json_text(shape));
    }
    found.is_accounted_for = true;
    return found;
  }

  const Model& model_;
  const char* sizes_from_;
  std::string listing_;  // the file that says which tensors there are
  std::map<std::string, FoundTensor> found_;
};

WeightFiles::WeightFiles(const Path& path, const Model& model) : model_(model) {
  Matcher matcher(path, *this);
  release_pages();
  for (const Weight& weight : model.weights) {
    std::vector<Stored>& stored = stored_.emplace_back();
    for (size_t expert = 0; expert < weight.experts; ++expert) {
      for (const WeightPart& part : weight.parts) stored.push_back(matcher.find(weight, part, expert));
    }
  }
  matcher.refuse_the_rest();
}

const WeightFiles::Stored& WeightFiles::locate(WeightId weight, size_t& row) const {
  const Weight& whole = model_.weights[weight];
  const size_t expert = row / whole.rows;
  row %= whole.rows;
  size_t part = 0;
  for (; row >= whole.parts[part].rows; ++part) row -= whole.parts[part].rows;
  const Stored& stored = stored_[weight][expert * whole.parts.size() + part];
  row = stored.place->rows.stored(row);
  return stored;
}

void WeightFiles::read_row(WeightId weight, size_t row, std::span<float> out) const {
  size_t own = row;
  const Stored& stored = locate(weight, own);
  if (stored.exponents != nullptr) {
    std::vector<std::byte> blocks(row_bytes(stored.type, out.size()));
    read_row_as(weight, row, stored.type, blocks.data());
    dequantize(stored.type, blocks.data(), out);
  } else if (stored.place->is_transposed) {
    with_float_type(float_type_of(stored.type), [&]<class T>(T value) {
      for (size_t column = 0; column < out.size(); ++column) {
        std::memcpy(&value, stored.bytes + (column * stored.place->all_rows + own) * sizeof value,
                    sizeof value);
        out[column] = widen(value);
      }
    });
  } else {
    dequantize(stored.type, stored.bytes + own * row_bytes(stored.type, out.size()), out);
  }
}

void WeightFiles::read_row_as(WeightId weight, size_t row, WeightType type, std::byte* out) const {
  const size_t columns = model_.weights[weight].columns;
  size_t own = row;
  const Stored& stored = locate(weight, own);
  if (stored.exponents != nullptr) {
    join_mxfp4(stored.bytes + own * columns / 2, stored.exponents + own * columns / 32, columns, out);
  } else if (stored.type == type && !stored.place->is_transposed) {
    std::memcpy(out, stored.bytes + own * row_bytes(type, columns), row_bytes(type, columns));
  } else {
    thread_local std::vector<float> values;
    values.resize(columns);
    read_row(weight, row, values);
    encode_row(values, type, out);
  }
}

std::vector<float> WeightFiles::read_vector(WeightId weight) const {
  const Weight& whole = model_.weights[weight];
  std::vector<float> values(whole.experts * whole.rows * whole.columns);
  for (size_t row = 0; row < whole.experts * whole.rows && !whole.parts.empty(); ++row)
    read_row(weight, row, std::span(values).subspan(row * whole.columns, whole.columns));
  for (float& value : values)
    value = (whole.is_logarithm ? std::exp(value) : value) * whole.factor + whole.addend;
  return values;
}

void WeightFiles::release_pages() const {
  for (const auto& file : files_) file->release_pages();
}

}  // namespace nightbench
