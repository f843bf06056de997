#include "engine/model/gguf.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "core/gguf_names.h"
#include "engine/model/config_keys.h"

namespace nightbench {
namespace {

// Weights are stored in blocks along a row.
struct BlockType {
  uint32_t number;
  const char* name;
  uint64_t weights;
  uint64_t bytes;
};

const BlockType& block_type(uint32_t number) {
  static const std::vector<BlockType> table = {
      {0, "F32", 1, 4},         {1, "F16", 1, 2},        {2, "Q4_0", 32, 18},      {3, "Q4_1", 32, 20},
      {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},     {8, "Q8_0", 32, 34},      {10, "Q2_K", 256, 84},
      {11, "Q3_K", 256, 110},   {12, "Q4_K", 256, 144},  {13, "Q5_K", 256, 176},   {14, "Q6_K", 256, 210},
      {16, "IQ2_XXS", 256, 66}, {17, "IQ2_XS", 256, 74}, {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},
      {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110}, {22, "IQ2_S", 256, 82},   {23, "IQ4_XS", 256, 136},
      {24, "I8", 1, 1},         {25, "I16", 1, 2},       {26, "I32", 1, 4},        {27, "I64", 1, 8},
      {28, "F64", 1, 8},        {29, "IQ1_M", 256, 56},  {30, "BF16", 1, 2},       {34, "TQ1_0", 256, 54},
      {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},   {40, "NVFP4", 64, 36},    {41, "Q1_0", 128, 18}};
  const BlockType* type = find_by(table, number, &BlockType::number);
  if (type == nullptr) throw unsupported_error("its type, number {}, is not known", number);
  return *type;
}

constexpr uint32_t kGgufString = 8;
constexpr uint32_t kGgufArray = 9;

// Every count in a header is checked by running out of bytes, so the work is bounded by the file's size.
class GgufCursor {
 public:
  explicit GgufCursor(std::string_view bytes) : rest_(bytes) {}

  size_t left() const { return rest_.size(); }

  std::string_view take(uint64_t count, uint64_t size = 1) {
    if (count > rest_.size() / size) throw input_error("the file is truncated inside its header");
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class T>
  T number() {
    T value{};
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  std::string_view text() { return take(number<uint64_t>()); }

  void skip_values(uint32_t type, uint64_t count) {
    constexpr std::array<uint64_t, 13> kSizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= kSizes.size() || type == kGgufArray)
      throw input_error("a value has the unknown type {}", type);
    if (type != kGgufString) take(count, kSizes.at(type));
    for (; type == kGgufString && count > 0; --count) text();
  }

  Json value(uint32_t type) {
    switch (type) {
      case 0: return number<uint8_t>();
      case 1: return number<int8_t>();
      case 2: return number<uint16_t>();
      case 3: return number<int16_t>();
      case 4: return number<uint32_t>();
      case 5: return number<int32_t>();
      case 6: return finite(number<float>());
      case 7: return number<uint8_t>() != 0;
      case kGgufString: return repair_utf8(text().substr(0, 80));
      case kGgufArray: return list();
      case 10: return number<uint64_t>();
      case 11: return number<int64_t>();
      case 12: return finite(number<double>());
      default: throw input_error("a value has the unknown type {}", type);
    }
  }

 private:
  static Json finite(double value) { return std::isfinite(value) ? Json(value) : Json("no finite number"); }

  Json list() {
    constexpr uint64_t kLongest = 1024;  // a value for each layer
    const auto type = number<uint32_t>();
    const auto count = number<uint64_t>();
    if (count > kLongest || type == kGgufString || type == kGgufArray) {
      skip_values(type, count);
      return fmt::format("a list of {}", count);
    }
    Json items = Json::array();
    while (items.size() < count) items.push_back(value(type));
    return items;
  }

  std::string_view rest_;
};

// Returns the alignment of the tensors.
uint64_t read_gguf_metadata(GgufCursor& cursor, uint64_t count, GgufFile& gguf) {
  constexpr uint64_t kMostKeys = 4096;
  if (count > kMostKeys) throw input_error("it has {} keys, and the limit is {}", count, kMostKeys);
  for (; count > 0; --count) {
    const std::string key = repair_utf8(cursor.text().substr(0, 200));
    Json value = cursor.value(cursor.number<uint32_t>());
    if (!key.starts_with("tokenizer.") || key.ends_with("_token_id")) gguf.metadata[key] = std::move(value);
  }
  ConfigKeys keys(gguf.metadata);
  gguf.architecture = keys.get<std::string>("general.architecture");
  if (const GgufType* known =
          find_by(gguf_types(), keys.get<int64_t>("general.file_type"), &GgufType::number))
    gguf.type = known->name;
  return keys.size("general.alignment", 32);
}

struct GgufPlace {
  Tensor* tensor;
  uint64_t offset = 0;
  double size = 0;  // a double cannot wrap around
};

GgufPlace read_gguf_tensor(GgufCursor& cursor, Tensor& tensor) {
  constexpr uint32_t kMostDimensions = 4;
  const auto dimensions = cursor.number<uint32_t>();
  if (dimensions == 0 || dimensions > kMostDimensions) throw input_error("it has {} dimensions", dimensions);
  while (tensor.shape.size() < dimensions)
    tensor.shape.insert(tensor.shape.begin(), cursor.number<uint64_t>());
  const BlockType& type = block_type(cursor.number<uint32_t>());
  if (tensor.shape.back() % type.weights != 0)
    throw input_error("its rows are no whole blocks of {}", type.name);
  tensor.dtype = type.name;
  double size = static_cast<double>(type.bytes) / static_cast<double>(type.weights);
  for (const size_t extent : tensor.shape) size *= static_cast<double>(extent);
  return {&tensor, cursor.number<uint64_t>(), size};
}

}  // namespace

GgufFile parse_gguf(std::string_view file) {
  constexpr uint64_t kMostTensors = 100'000;
  if (!file.starts_with("GGUF")) throw input_error("this is no GGUF file");
  GgufCursor cursor(file.substr(4));
  if (const auto version = cursor.number<uint32_t>(); version != 2 && version != 3)
    throw unsupported_error("GGUF of version {} is not known", version);
  const auto count = cursor.number<uint64_t>();
  if (count > kMostTensors) throw input_error("it has {} tensors, and the limit is {}", count, kMostTensors);
  GgufFile gguf;
  const uint64_t alignment = read_gguf_metadata(cursor, cursor.number<uint64_t>(), gguf);

  std::vector<GgufPlace> places;
  while (places.size() < count) {
    const std::string name = repair_utf8(cursor.text().substr(0, 200));
    with_context("tensor " + shorten(name, 80), [&] {
      if (gguf.tensors.contains(name)) throw input_error("it is there twice");
      places.push_back(read_gguf_tensor(cursor, gguf.tensors[name]));
    });
  }
  const size_t start = (file.size() - cursor.left() + alignment - 1) / alignment * alignment;
  const std::string_view data = file.substr(std::min(start, file.size()));
  std::ranges::sort(places, {}, &GgufPlace::offset);
  uint64_t end = 0;
  for (const GgufPlace& place : places) {
    if (place.offset < end) throw input_error("two of its tensors overlap");
    if (static_cast<double>(place.offset) + place.size > static_cast<double>(data.size()))
      throw input_error("the file is truncated: a tensor ends past its {} bytes", file.size());
    place.tensor->bytes = data.substr(place.offset, static_cast<size_t>(place.size));
    end = place.offset + place.tensor->bytes.size();
  }
  return gguf;
}

MappedGguf::MappedGguf(const Path& path) {
  const std::vector<std::string> parts = gguf_parts(path);
  for (const std::string& part : parts) {
    const MappedFile& file = *files.emplace_back(std::make_unique<MappedFile>(part));
    with_context(part, [&] {
      GgufFile own = parse_gguf(file.bytes());
      if (const size_t count = ConfigKeys(own.metadata).size_or_zero("split.count");
          count > 1 && count != parts.size())
        throw input_error("it is one of {0} parts, whose names must end as -00001-of-{0:05}.gguf does",
                          count);
      if (files.size() == 1) {
        GgufFile::operator=(std::move(own));
        return;
      }
      tensors.merge(own.tensors);
      if (!own.tensors.empty())
        throw input_error("tensor {} is in another part too", own.tensors.begin()->first);
    });
    file.release_pages();
  }
}

}  // namespace nightbench
