#include "engine/cpu/packed_weights.h"

#include <algorithm>
#include <cstring>

namespace nightbench {
namespace {

// Panels that are read side by side must not start in the same cache set, so the stride is an odd number of
// lines.
size_t panel_stride(const Weight& weight, WeightType type) {
  const BlockLayout layout = block_layout(type);
  const size_t bytes =
      is_quantized(type)
          ? panel_words_offset(layout, (weight.columns - 1) / layout.weights) + layout.words() * kLineBytes
          : weight.columns * kPanelWidth * layout.bytes;
  return (divide_up(bytes, kLineBytes) | 1) * kLineBytes;
}

// Calls copy(offset in the panel, offset in the block, size) for each piece of one row's block.
void for_each_piece(const BlockLayout& layout, size_t block, size_t lane, const auto& copy) {
  const size_t header = panel_header_offset(layout, block);
  if (layout.header_bytes == 1) copy(header + lane, layout.header_at, size_t{1});
  for (size_t field = 0; field < layout.header_bytes / 2; ++field)
    copy(header + (field * kPanelWidth + lane) * 2, layout.header_at + 2 * field, size_t{2});
  const size_t words = panel_words_offset(layout, block) + 4 * lane;
  for (size_t word = 0; word < layout.words(); ++word)
    copy(words + word * kLineBytes, layout.words_at() + 4 * word, size_t{4});
}

// In Q5_0 and Q5_1, the first word has weight i's fifth bit at bit i. A panel has it at bit 8 (i % 4) + i /
// 4, in the byte that the weight's other bits are unpacked to.
void move_fifth_bits(WeightType type, std::byte* block, bool into_panel) {
  if (type != WeightType::q5_0 && type != WeightType::q5_1) return;
  uint32_t bits = 0;
  uint32_t moved = 0;
  std::byte* word = block + block_layout(type).words_at();
  std::memcpy(&bits, word, sizeof bits);
  for (uint32_t i = 0; i < 32; ++i) {
    const uint32_t other = i % 4 * 8 + i / 4;
    moved |= into_panel ? (bits >> i & 1) << other : (bits >> other & 1) << i;
  }
  std::memcpy(word, &moved, sizeof moved);
}

void pack_row(WeightType type, std::span<std::byte> row, size_t lane, std::byte* panel) {
  const BlockLayout layout = block_layout(type);
  if (!is_quantized(type)) {
    with_float_type(float_type_of(type), [&]<class T>(T) {
      for (size_t k = 0; k < row.size() / sizeof(T); ++k)
        std::memcpy(panel + (k * kPanelWidth + lane) * sizeof(T), &row[k * sizeof(T)], sizeof(T));
    });
    return;
  }
  for (size_t block = 0; block < row.size() / layout.bytes; ++block) {
    std::byte* own = &row[block * layout.bytes];
    move_fifth_bits(type, own, true);
    for_each_piece(layout, block, lane,
                   [&](size_t to, size_t from, size_t size) { std::memcpy(panel + to, own + from, size); });
  }
}

}  // namespace

double PackedWeights::bytes_needed(const Model& model, Precision precision) {
  double bytes = 0;
  for (const Weight& weight : model.weights) {
    if (!weight.is_matrix) continue;
    bytes += static_cast<double>(weight.experts * divide_up(weight.rows, kPanelWidth)) *
             static_cast<double>(panel_stride(weight, type_in_memory(weight, precision)));
  }
  return bytes;
}

PackedWeights::PackedWeights(const Model& model, const WeightFiles& files, Precision precision,
                             ThreadPool& pool)
    : model_(model),
      memory_(static_cast<size_t>(bytes_needed(model, precision))),
      matrices_(model.weights.size()),
      vectors_(model.weights.size()) {
  // The checkpoint's pages are let go after this many weights, so that they never count twice towards the
  // peak.
  constexpr size_t kBatchWeights = size_t{2} << 20;
  std::vector<std::vector<std::byte>> scratch(pool.threads());
  std::byte* next = memory_.bytes();
  for (WeightId id = 0; id < model.weights.size(); ++id) {
    const Weight& weight = model.weights[id];
    if (!weight.is_matrix) {
      const std::vector<float> values = files.read_vector(id);
      const size_t count = values.size() / weight.experts;
      vectors_[id].resize(weight.experts * round_up(count, kPanelWidth));
      for (size_t expert = 0; expert < weight.experts; ++expert)
        std::copy_n(&values[expert * count], count, &vectors_[id][expert * round_up(count, kPanelWidth)]);
      continue;
    }
    const WeightType type = type_in_memory(weight, precision);
    const size_t stride = panel_stride(weight, type);
    matrices_[id] = {type, next, stride};
    for (std::vector<std::byte>& row : scratch) row.resize(row_bytes(type, weight.columns));
    const size_t all = weight.experts * panels(id);
    const size_t batch = divide_up(kBatchWeights, kPanelWidth * weight.columns);
    for (size_t first = 0; first < all; first += batch) {
      pool.for_each(std::min(batch, all - first), [&](size_t item, size_t thread) {
        const size_t panel = first + item;
        const size_t row = panel % panels(id) * kPanelWidth;
        for (size_t lane = 0; lane < std::min(kPanelWidth, weight.rows - row); ++lane) {
          files.read_row_as(id, panel / panels(id) * weight.rows + row + lane, type, scratch[thread].data());
          pack_row(type, scratch[thread], lane, next + panel * stride);
        }
      });
      files.release_pages();
    }
    next += all * stride;
  }
}

void PackedWeights::add_row(WeightId weight, size_t row, float factor, float* out) const {
  const Panels panel = matrices_[weight].from(row / kPanelWidth);
  const size_t lane = row % kPanelWidth;
  const size_t columns = model_.weights[weight].columns;
  if (!is_quantized(panel.type)) {
    with_float_type(float_type_of(panel.type), [&]<class T>(T) {
      const T* values = reinterpret_cast<const T*>(panel.data) + lane;
      for (size_t k = 0; k < columns; ++k) out[k] += factor * widen(values[k * kPanelWidth]);
    });
    return;
  }
  const BlockLayout layout = block_layout(panel.type);
  std::array<std::byte, 256> bytes{};
  std::array<float, 256> values{};
  for (size_t first = 0; first < columns; first += layout.weights) {
    for_each_piece(layout, first / layout.weights, lane, [&](size_t from, size_t to, size_t size) {
      std::memcpy(&bytes[to], panel.data + from, size);
    });
    move_fifth_bits(panel.type, bytes.data(), false);
    const size_t count = std::min(layout.weights, columns - first);
    dequantize(panel.type, bytes.data(), std::span(values).first(count));
    for (size_t k = 0; k < count; ++k) out[first + k] += factor * values[k];
  }
}

}  // namespace nightbench
