#include "engine/model/random_weights.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/random.h"
#include "engine/model/safetensors.h"

namespace nightbench {
namespace {

// Each value is (a uniform 16-bit integer + offset) * step: one rounding, which no compiler can fuse.
struct SeededTensor {
  std::vector<size_t> shape;
  size_t count = 0;
  int32_t offset = 0;
  float step = 0;
};

SeededTensor seeded_tensor(const Weight& weight, const WeightPart& part) {
  SeededTensor tensor{weight.stored_shape(part), part.rows * weight.columns};
  // A variance of 1 / columns keeps activations near 1. Gains lie in 1 +- 1/8, and biases in +- 1/8.
  tensor.step =
      weight.is_matrix() ? std::sqrt(3.0F / static_cast<float>(weight.columns)) * 0x1p-15F : 0x1p-18F;
  tensor.offset = weight.kind == Weight::Kind::scale ? 1 << 18 : 0;
  return tensor;
}

template <class T>
void write_seeded_tensor(const std::string& name, const SeededTensor& tensor,
                         const std::function<void(std::string_view)>& write) {
  constexpr size_t kPiece = size_t{1} << 18;
  Random random(seed_from(name));
  std::vector<T> piece;
  for (size_t done = 0; done < tensor.count; done += kPiece) {
    piece.resize(std::min(kPiece, tensor.count - done));
    for (T& value : piece) {
      value = narrow<T>(static_cast<float>(static_cast<int16_t>(random.next() >> 48) + tensor.offset) *
                        tensor.step);
    }
    write({reinterpret_cast<const char*>(piece.data()), piece.size() * sizeof(T)});
  }
}

}  // namespace

void write_random_weights(const Model& model, const std::function<void(std::string_view)>& write) {
  const FloatType type = model.config.dtype;
  std::map<std::string, SeededTensor> tensors;
  for (const Weight& weight : model.weights) {
    for (const WeightPart& part : weight.parts) tensors[part.tensor] = seeded_tensor(weight, part);
  }
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  size_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t start = std::exchange(end, end + tensor.count * size_of(type));
    header[name] = {
        {"dtype", safetensors_dtype(type)}, {"shape", tensor.shape}, {"data_offsets", {start, end}}};
  }
  std::string text = canonical_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t size = text.size();
  write({reinterpret_cast<const char*>(&size), sizeof size});
  write(text);
  for (const auto& entry : tensors) {
    with_float_type(type, [&]<class T>(T) { write_seeded_tensor<T>(entry.first, entry.second, write); });
  }
}

double random_weights_bytes(const Model& model) {
  double count = 0;
  for (const Weight& weight : model.weights) count += static_cast<double>(weight.rows * weight.columns);
  return count * static_cast<double>(size_of(model.config.dtype));
}

}  // namespace nightbench
