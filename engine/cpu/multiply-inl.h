// Cuts a matrix product into tiles. With few rows the weights are streamed from memory, and with many they
// are blocked for the caches. kernels.h defines panels and depth.
#if defined(NIGHTBENCH_MULTIPLY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_MULTIPLY_INL
#undef NIGHTBENCH_MULTIPLY_INL
#else
#define NIGHTBENCH_MULTIPLY_INL
#endif

#include <algorithm>

#include "engine/cpu/float_tiles-inl.h"
#include "engine/cpu/quantized-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// Each panel of a tile is a stream from memory, and each stream starts slowly. So a tile takes only as many
// as keep memory busy, unless its rows need more for arithmetic to outweigh loads.
template <class Tiles>
constexpr size_t tile_panels(size_t rows) {
  return std::clamp<size_t>(Tiles::kSumVectors / (rows * kVectorsAPanel), 1,
                            kLanes == 16 && rows < 4 ? 2 : 4);
}

// Calls the instantiation of Tiles::run that matches the tile's size.
template <class Tiles, size_t RowCount = Tiles::kRows, size_t PanelCount = tile_panels<Tiles>(RowCount)>
HWY_INLINE void run_tile(const Tile& tile) {
  if constexpr (RowCount > 1 && PanelCount == tile_panels<Tiles>(RowCount)) {
    if (tile.rows < RowCount) return run_tile<Tiles, RowCount - 1>(tile);
  }
  if constexpr (PanelCount > 1) {
    if (tile.panels < PanelCount) return run_tile<Tiles, RowCount, PanelCount - 1>(tile);
  }
  Tiles::template run<RowCount, PanelCount>(tile);
}

// Prefetches one of `parts` slices of the first `bytes` of `count` panels.
HWY_INLINE void prefetch_panels(const std::byte* first, size_t step, size_t count, size_t bytes, size_t part,
                                size_t parts) {
  const size_t lines = divide_up(bytes, kLineBytes);
  const size_t share = divide_up(lines, parts);
  for (size_t panel = 0; panel < count; ++panel) {
    for (size_t line = part * share; line < std::min(lines, (part + 1) * share); ++line)
      __builtin_prefetch(first + panel * step + line * kLineBytes, 0, 2);
  }
}

// Every tile has `rows` rows, and the first few one more.
struct RowTiles {
  RowTiles(size_t all, size_t most) : count(divide_up(all, most)), rows(all / count), taller(all % count) {}
  size_t size(size_t index) const { return rows + (index < taller ? 1 : 0); }

  size_t count, rows, taller;
};

// The panels are split into several equal runs. A tile takes one panel from each run, and the next tile takes
// the panels after those, so memory is read as a few long streams.
template <class Tiles>
void multiply_by(const Product& product) {
  const RowTiles row_tiles(product.rows, Tiles::kRows);
  Tile tile;
  tile.gap = divide_up(product.panels,
                       std::min(tile_panels<Tiles>(row_tiles.rows), tile_panels<Tiles>(row_tiles.size(0))));
  tile.panel_step = tile.gap * product.weights.stride;
  tile.blocks = input_stride(product.depth);
  tile.depth = product.depth;
  tile.accumulate = product.accumulate;
  for (size_t panel = 0; panel < tile.gap; ++panel) {
    tile.panels = divide_up(product.panels - panel, tile.gap);
    tile.weights = product.weights.from(panel);
    tile.bias = product.bias != nullptr ? product.bias + panel * kPanelWidth : nullptr;
    for (size_t index = 0, row = 0; row < product.rows; ++index, row += tile.rows) {
      // With many rows there is time to fetch the next weights from memory meanwhile.
      if (row_tiles.count > 2 && panel + 1 < tile.gap) {
        prefetch_panels(tile.weights.from(1).data, tile.panel_step,
                        divide_up(product.panels - panel - 1, tile.gap), Tiles::panel_bytes(tile.depth),
                        index, row_tiles.count);
      }
      tile.rows = row_tiles.size(index);
      tile.in = product.in.from(row);
      tile.quantized = product.quantized != nullptr ? product.quantized + row * tile.blocks : nullptr;
      tile.out = product.out.from(row, panel * kPanelWidth);
      run_tile<Tiles>(tile);
    }
  }
}

// A block of weights stays near the core while all the rows pass over it. It is widened to fp32 once, since a
// conversion in each tile would take a multiplication's place.
template <class T>
HWY_NOINLINE void multiply_blocked(const Product& product) {
  using Tiles = FloatTiles<float, kLanes == 16>;
  constexpr size_t kPanels = tile_panels<Tiles>(Tiles::kRows);
  constexpr size_t kBlockDepth = 768;
  constexpr bool kWidens = !std::is_same_v<T, float>;
  [[maybe_unused]] alignas(kLineBytes) float widened[kPanels][kWidens ? (kBlockDepth + 1) * kPanelWidth : 1];
  const RowTiles row_tiles(product.rows, Tiles::kRows);
  const size_t block_depth = divide_up(product.depth, divide_up(product.depth, kBlockDepth));
  Tile tile;
  tile.panel_step = kWidens ? sizeof widened[0] : product.weights.stride;
  for (size_t k = 0; k < product.depth; k += block_depth) {
    tile.depth = std::min(block_depth, product.depth - k);
    tile.accumulate = product.accumulate || k > 0;
    for (size_t panel = 0; panel < product.panels; panel += kPanels) {
      const Panels stored = product.weights.from(panel, k);
      tile.panels = std::min(kPanels, product.panels - panel);
      tile.weights.data = kWidens ? reinterpret_cast<const std::byte*>(widened) : stored.data;
      if constexpr (kWidens) {
        for (size_t p = 0; p < tile.panels; ++p) {
          const auto* from = reinterpret_cast<const T*>(stored.from(p).data);
          for (size_t at = 0, end = tile.depth * kPanelWidth; at < end; at += kLanes)
            store(load(from + at), widened[p] + at);
        }
      }
      tile.bias = product.bias != nullptr && k == 0 ? product.bias + panel * kPanelWidth : nullptr;
      for (size_t index = 0, row = 0; row < product.rows; ++index, row += tile.rows) {
        prefetch_panels(stored.from(tile.panels).data, stored.stride,
                        std::min(kPanels, product.panels - panel - tile.panels),
                        FloatTiles<T>::panel_bytes(tile.depth), index, row_tiles.count);
        tile.rows = row_tiles.size(index);
        tile.in = product.in.from(row, k);
        tile.out = product.out.from(row, panel * kPanelWidth);
        // Or the next tile would wait for this one's stores.
        for (size_t r = 0; r < tile.rows; ++r) {
          for (size_t p = 0; p < tile.panels; ++p) __builtin_prefetch(tile.out.row(r) + p * kPanelWidth, 1);
        }
        run_tile<Tiles>(tile);
      }
    }
  }
}

template <class T>
void multiply_floats(const Product& product) {
  if (product.rows > 2 * FloatTiles<T>::kRows) return multiply_blocked<T>(product);
  multiply_by<FloatTiles<T>>(product);
}

template <class Dots>
void multiply(const Product& product) {
  if (product.unit != nullptr) return multiply_blocks(product);
  switch (product.weights.type) {
    case WeightType::f32: return multiply_floats<float>(product);
    case WeightType::f16: return multiply_floats<Half>(product);
    case WeightType::bf16: return multiply_floats<BFloat16>(product);
    case WeightType::q8_0: return multiply_by<QuantizedTiles<8, Dots>>(product);
    case WeightType::q4_0: return multiply_by<QuantizedTiles<4, Dots>>(product);
    default: return multiply_blocks(product);
  }
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
