// Shared by the kernels, and like them included once for each instruction set.
#if defined(NIGHTBENCH_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_VECTORS_INL
#undef NIGHTBENCH_VECTORS_INL
#else
#define NIGHTBENCH_VECTORS_INL
#endif

#include <hwy/highway.h>

#include "engine/cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kPanelWidth>;
using Vector = hn::Vec<Floats>;
constexpr size_t kLanes = hn::MaxLanes(Floats());
constexpr size_t kVectorsAPanel = kPanelWidth / kLanes;

// How many vectors of sums stay in registers, beside the operands.
constexpr size_t kSums = HWY_ARCH_ARM_A64 || kLanes == 16 ? 24 : 12;

HWY_INLINE Vector load(const float* values) { return hn::LoadU(Floats(), values); }
HWY_INLINE void store(Vector vector, float* values) { hn::StoreU(vector, Floats(), values); }
HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE float sum_of(Vector vector) { return hn::GetLane(hn::SumOfLanes(Floats(), vector)); }

// How far ahead of the loads the weights are prefetched.
constexpr size_t kPrefetchBytes = 4096;
HWY_INLINE void prefetch_past(const void* loaded) {
  __builtin_prefetch(static_cast<const char*>(loaded) + kPrefetchBytes);
}

// The part of a product whose sums fit in registers. Its panels (see kernels.h) lie `gap` apart.
struct Tile : Product {
  size_t gap = 1;
  size_t panel_step = 0;  // in bytes
  size_t blocks = 0;      // from one row of `quantized` to the next

  const std::byte* panel(size_t index) const { return weights.data + index * panel_step; }
};

template <size_t RowCount, size_t Wide>
HWY_INLINE void finish(Vector (&sums)[RowCount][Wide], const Tile& tile) {
  const Rows out = tile.out;
  const float* bias = tile.bias;
  const bool accumulate = tile.accumulate;
  const size_t step = tile.gap * kPanelWidth;
  const auto column = [step](size_t v) { return v / kVectorsAPanel * step + v % kVectorsAPanel * kLanes; };
  if (bias != nullptr) {
    HWY_UNROLL(24) for (size_t i = 0; i < RowCount * Wide; ++i) {
      sums[i / Wide][i % Wide] = hn::Add(sums[i / Wide][i % Wide], load(bias + column(i % Wide)));
    }
  }
  if (accumulate) {
    HWY_UNROLL(24) for (size_t i = 0; i < RowCount * Wide; ++i) {
      sums[i / Wide][i % Wide] =
          hn::Add(sums[i / Wide][i % Wide], load(out.row(i / Wide) + column(i % Wide)));
    }
  }
  HWY_UNROLL(24)
  for (size_t i = 0; i < RowCount * Wide; ++i)
    store(sums[i / Wide][i % Wide], out.row(i / Wide) + column(i % Wide));
}

HWY_INLINE Vector load(const Half* values) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  return hn::PromoteTo(Floats(), hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(values)));
}

HWY_INLINE Vector load(const BFloat16* values) {
  const hn::Rebind<hwy::bfloat16_t, Floats> halves;
  return hn::PromoteTo(Floats(), hn::LoadU(halves, reinterpret_cast<const hwy::bfloat16_t*>(values)));
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
