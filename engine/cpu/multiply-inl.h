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

// Prefetches one of `parts` slices of the first `bytes` of each panel that the next tile will read.
HWY_INLINE void prefetch_following(const Tile& tile, size_t panels, size_t bytes, size_t part, size_t parts) {
  const size_t lines = divide_up(bytes, kLineBytes);
  const size_t share = divide_up(lines, parts);
  for (size_t panel = 0; panel < panels; ++panel) {
    for (size_t line = part * share; line < std::min(lines, (part + 1) * share); ++line)
      __builtin_prefetch(tile.panel(panel) + tile.weights.stride + line * kLineBytes, 0, 2);
  }
}

// The panels are split into several equal runs. A tile takes one panel from each run, and the next tile takes
// the panels after those, so memory is read as a few long streams.
template <class Tiles>
void multiply_by(const Product& product) {
  const size_t row_tiles = divide_up(product.rows, Tiles::kRows);
  // Every tile has this many rows, and the first few one more.
  const size_t tile_rows = product.rows / row_tiles;
  const size_t taller = product.rows % row_tiles;
  const size_t block_depth =
      row_tiles <= 2 ? product.depth : divide_up(product.depth, divide_up(product.depth, Tiles::kBlockDepth));

  Tile tile;
  tile.gap = divide_up(product.panels, std::min(tile_panels<Tiles>(tile_rows),
                                                tile_panels<Tiles>(tile_rows + (taller > 0 ? 1 : 0))));
  tile.blocks = input_stride(product.depth);
  for (size_t k = 0; k < product.depth; k += block_depth) {
    tile.depth = std::min(block_depth, product.depth - k);
    tile.accumulate = product.accumulate || k > 0;
    for (size_t panel = 0; panel < tile.gap; ++panel) {
      tile.panels = divide_up(product.panels - panel, tile.gap);
      tile.weights = product.weights.from(panel, k);
      tile.bias = product.bias != nullptr && k == 0 ? product.bias + panel * kPanelWidth : nullptr;
      for (size_t index = 0, row = 0; row < product.rows; ++index, row += tile.rows) {
        // With many rows there is time to fetch the next weights from memory meanwhile.
        if (row_tiles > 2 && panel + 1 < tile.gap) {
          prefetch_following(tile, divide_up(product.panels - panel - 1, tile.gap),
                             Tiles::panel_bytes(tile.depth), index, row_tiles);
        }
        tile.rows = tile_rows + (index < taller ? 1 : 0);
        tile.in = product.in.from(row, k);
        tile.quantized = product.quantized != nullptr ? product.quantized + row * tile.blocks : nullptr;
        tile.out = product.out.from(row, panel * kPanelWidth);
        run_tile<Tiles>(tile);
      }
    }
  }
}

template <class Dots>
void multiply(const Product& product) {
  if (product.unit != nullptr) return multiply_blocks(product);
  switch (product.weights.type) {
    case WeightType::f32: return multiply_by<FloatTiles<float>>(product);
    case WeightType::f16: return multiply_by<FloatTiles<Half>>(product);
    case WeightType::bf16: return multiply_by<FloatTiles<BFloat16>>(product);
    case WeightType::q8_0: return multiply_by<QuantizedTiles<8, Dots>>(product);
    case WeightType::q4_0: return multiply_by<QuantizedTiles<4, Dots>>(product);
    default: return multiply_blocks(product);
  }
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
