// One tile of a matrix product with fp32, fp16 or bf16 weights. kernels.h defines panels and depth.
#if defined(NIGHTBENCH_FLOAT_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_FLOAT_TILES_INL
#undef NIGHTBENCH_FLOAT_TILES_INL
#else
#define NIGHTBENCH_FLOAT_TILES_INL
#endif

#include <algorithm>

#include "engine/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// `Prefetches` is for weights that come from further than the second-level cache, or in wide vectors.
template <class T, bool Prefetches = true>
struct FloatTiles {
  static constexpr size_t kSumVectors = kSums;
  static constexpr size_t kRows = std::clamp<size_t>(kSums / kVectorsAPanel, 1, 8);

  static size_t panel_bytes(size_t depth) { return depth * kPanelWidth * sizeof(T); }

  // The sums stay in registers throughout.
  template <size_t RowCount, size_t PanelCount>
  static HWY_NOINLINE void run(const Tile& tile) {
    constexpr size_t kWide = PanelCount * kVectorsAPanel;
    Vector sums[RowCount][kWide];
    const float* in[RowCount];
    const T* panels[PanelCount];
    HWY_UNROLL(8) for (size_t r = 0; r < RowCount; ++r) {
      in[r] = tile.in.row(r);
      HWY_UNROLL(16) for (size_t v = 0; v < kWide; ++v) sums[r][v] = splat(0);
    }
    HWY_UNROLL(4)
    for (size_t p = 0; p < PanelCount; ++p) panels[p] = reinterpret_cast<const T*>(tile.panel(p));

    const size_t depth = tile.depth;
    HWY_UNROLL(2) for (size_t k = 0; k < depth; ++k) {
      // With narrow vectors and one row, four streams are faster without prefetching.
      if constexpr (Prefetches && (kLanes == 16 || RowCount > 1)) {
        HWY_UNROLL(4) for (size_t p = 0; p < PanelCount; ++p) prefetch_past(panels[p] + k * kPanelWidth);
      }
      // Whichever side has fewer vectors is held in registers; the other side is loaded a vector at a time.
      if constexpr (RowCount < kWide) {
        Vector held[RowCount];
        HWY_UNROLL(8) for (size_t r = 0; r < RowCount; ++r) held[r] = splat(in[r][k]);
        HWY_UNROLL(16) for (size_t v = 0; v < kWide; ++v) {
          const Vector weight =
              load(panels[v / kVectorsAPanel] + k * kPanelWidth + v % kVectorsAPanel * kLanes);
          HWY_UNROLL(8)
          for (size_t r = 0; r < RowCount; ++r) sums[r][v] = hn::MulAdd(held[r], weight, sums[r][v]);
        }
      } else {
        Vector held[kWide];
        HWY_UNROLL(16) for (size_t v = 0; v < kWide; ++v) {
          held[v] = load(panels[v / kVectorsAPanel] + k * kPanelWidth + v % kVectorsAPanel * kLanes);
        }
        HWY_UNROLL(8) for (size_t r = 0; r < RowCount; ++r) {
          const Vector input = splat(in[r][k]);
          HWY_UNROLL(16)
          for (size_t v = 0; v < kWide; ++v) sums[r][v] = hn::MulAdd(input, held[v], sums[r][v]);
        }
      }
    }
    finish(sums, tile);
  }
};

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
