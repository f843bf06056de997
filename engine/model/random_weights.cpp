#include "engine/model/random_weights.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/random.h"

namespace nightbench {
namespace {

using Write = std::function<void(std::string_view)>;

struct SeededTensor {
  enum class Content { weights, codes, exponents };  // the last two are MXFP4's, apart
  Content content;
  WeightType type;
  std::vector<size_t> shape;
  const Weight* weight;

  double count() const {
    double product = 1;
    for (const size_t extent : shape) product *= static_cast<double>(extent);
    return product;
  }
  double bytes() const { return count() * (content == Content::weights ? bytes_a_weight(type) : 1); }
};

// With "{}" in a name, it stands for a tensor of each expert.
std::map<std::string, SeededTensor> seeded_tensors(const Model& model) {
  using enum SeededTensor::Content;
  std::map<std::string, SeededTensor> tensors;
  for (const Weight& weight : model.weights) {
    const bool has_blocks = weight.type && is_quantized(*weight.type);
    const WeightType type = has_blocks ? *weight.type : weight_type_of(model.config.dtype);
    for (const WeightPart& part : weight.parts) {
      const TensorPlace& place = part.places.front();
      tensors[place.tensor] = {place.exponents.empty() ? weights : codes, type, place.shape, &weight};
      if (!place.exponents.empty())
        tensors[place.exponents] = {exponents, type, {place.shape.begin(), place.shape.end() - 1}, &weight};
    }
  }
  return tensors;
}

// Calls `fill` for each of `count` items, and writes them.
template <class T>
void write_items(size_t count, const Write& write, const auto& fill) {
  constexpr size_t kPiece = (size_t{1} << 20) / sizeof(T);
  std::vector<T> piece;
  for (size_t done = 0; done < count; done += kPiece) {
    piece.resize(std::min(kPiece, count - done));
    for (T& item : piece) item = fill();
    write({reinterpret_cast<const char*>(piece.data()), piece.size() * sizeof(T)});
  }
}

// Each value is (a uniform 16-bit integer + offset) * step: one rounding, which no compiler can fuse.
template <class T>
void write_floats(const SeededTensor& tensor, Random& random, const Write& write) {
  const float step = tensor.weight->spread * 0x1p-15F;
  const auto offset = static_cast<int32_t>(tensor.weight->centre / step);
  write_items<T>(static_cast<size_t>(tensor.count()), write, [&] {
    return narrow<T>(static_cast<float>(static_cast<int16_t>(random.next() >> 48) + offset) * step);
  });
}

// The root mean square of random codes under a header whose scale is 1.
float size_of_random_codes(WeightType type) {
  using enum WeightType;
  static const std::map<WeightType, float> sizes = {
      {q8_0, 74},  {q4_0, 4.6F}, {q4_1, 4.6F}, {q5_0, 9.2F}, {q5_1, 9.2F},   {q2_k, 14},   {q3_k, 43},
      {q4_k, 260}, {q5_k, 530},  {q6_k, 1370}, {iq4_nl, 70}, {iq4_xs, 1290}, {mxfp4, 2.9F}};
  return sizes.at(type);
}

// Within a factor of two of the scale that gives random codes the variance of the weight's spread.
float seeded_scale(const SeededTensor& tensor, Random& random) {
  const auto variation = static_cast<float>(24 + random.below(16)) / 32;
  return tensor.weight->spread / (std::sqrt(3.0F) * size_of_random_codes(tensor.type)) * variation;
}

uint8_t seeded_exponent(const SeededTensor& tensor, Random& random) {
  return static_cast<uint8_t>(127 + std::ilogb(seeded_scale(tensor, random) * std::sqrt(2.0F)));
}

// Random codes under a header that centres them on zero.
void write_blocks(const SeededTensor& tensor, Random& random, const Write& write) {
  const BlockLayout layout = block_layout(tensor.type);
  std::string block(layout.bytes, 0);
  for (auto left = static_cast<size_t>(tensor.count()) / layout.weights; left > 0; --left) {
    for (char& byte : block) byte = static_cast<char>(random.next() >> 56);
    const float scale = seeded_scale(tensor, random);
    const float middle = static_cast<float>((1 << layout.bits) - 1) / (layout.weights == 32 ? -2.0F : 2.0F);
    const std::array header = {narrow<Half>(scale), narrow<Half>(scale * middle)};
    if (tensor.type == WeightType::mxfp4) {
      block[0] = static_cast<char>(seeded_exponent(tensor, random));
    } else {
      std::memcpy(&block[layout.header_at], header.data(),
                  tensor.type == WeightType::iq4_xs ? 2 : layout.header_bytes);
    }
    write(block);
  }
}

void write_tensor(const std::string& name, const SeededTensor& tensor, const Write& write) {
  Random random(seed_from(name));
  const auto count = static_cast<size_t>(tensor.count());
  if (tensor.content == SeededTensor::Content::codes) {
    write_items<uint64_t>(count / 8, write, [&] { return random.next(); });
  } else if (tensor.content == SeededTensor::Content::exponents) {
    write_items<uint8_t>(count, write, [&] { return seeded_exponent(tensor, random); });
  } else if (is_quantized(tensor.type)) {
    write_blocks(tensor, random, write);
  } else {
    with_float_type(float_type_of(tensor.type), [&]<class T>(T) { write_floats<T>(tensor, random, write); });
  }
}

size_t copies_of(const std::string& name, const SeededTensor& tensor) {
  return TensorPlace{name, {}}.is_of_one_expert() ? tensor.weight->experts : 1;
}

}  // namespace

void write_random_weights(const Model& model, const Write& write) {
  std::map<std::string, SeededTensor> tensors;
  for (const auto& [name, tensor] : seeded_tensors(model)) {
    for (size_t expert = 0; expert < copies_of(name, tensor); ++expert)
      tensors[TensorPlace{name, {}}.tensor_of(expert)] = tensor;
  }
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  size_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t start = std::exchange(end, end + static_cast<size_t>(tensor.bytes()));
    header[name] = {{"dtype", tensor.content == SeededTensor::Content::weights ? name_of(tensor.type) : "U8"},
                    {"shape", tensor.shape},
                    {"data_offsets", {start, end}}};
  }
  std::string text = canonical_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t size = text.size();
  write({reinterpret_cast<const char*>(&size), sizeof size});
  write(text);
  for (const auto& [name, tensor] : tensors) write_tensor(name, tensor, write);
}

double random_weights_bytes(const Model& model) {
  double bytes = 0;
  for (const auto& [name, tensor] : seeded_tensors(model))
    bytes += tensor.bytes() * static_cast<double>(copies_of(name, tensor));
  return bytes;
}

}  // namespace nightbench
