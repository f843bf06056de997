#include "engine/cpu/kernels.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "engine/cpu/multiply-inl.h"
#include "engine/cpu/rowwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {
namespace {

// Reads `count` floats as several streams side by side, a cache line of each in turn. Each stream has its own
// load instruction, as in a tile: with one for them all, a Zen 5 reads at half the speed.
template <size_t Streams, bool Prefetches>
float read_unrolled(const float* values, size_t count) {
  // An odd number of lines keeps the streams out of each other's cache sets.
  const size_t length = ((count / Streams / kPanelWidth - 1) | 1) * kPanelWidth;
  Vector sums[2] = {splat(0), splat(0)};
  for (const float* end = values + length; values != end; values += kPanelWidth) {
    HWY_UNROLL(8) for (size_t stream = 0; stream < Streams; ++stream) {
      if constexpr (Prefetches) prefetch_past(values + stream * length);
      HWY_UNROLL(16)
      for (size_t v = 0; v < kVectorsAPanel; ++v)
        sums[v % 2] = hn::Or(sums[v % 2], load(values + stream * length + v * kLanes));
    }
  }
  return sum_of(hn::Or(sums[0], sums[1]));
}

template <size_t Streams = 8>
float read_streams(const float* values, size_t count, size_t streams, bool prefetches) {
  if constexpr (Streams > 1) {
    if (streams < Streams) return read_streams<Streams / 2>(values, count, streams, prefetches);
  }
  return prefetches ? read_unrolled<Streams, true>(values, count)
                    : read_unrolled<Streams, false>(values, count);
}

// Independent chains of multiply-adds, enough of them to fill every pipe.
float multiply_add(size_t rounds, double& operations) {
  Vector sums[kSums];
  HWY_UNROLL(24) for (size_t i = 0; i < kSums; ++i) sums[i] = splat(static_cast<float>(i + 2));
  const Vector half = splat(0.5F);
  const Vector step = splat(1 / static_cast<float>(rounds));
  for (size_t round = 0; round < rounds; ++round) {
    HWY_UNROLL(24) for (size_t i = 0; i < kSums; ++i) sums[i] = hn::MulAdd(sums[i], half, step);
  }
  operations = 2.0 * static_cast<double>(rounds * kSums * kLanes);
  HWY_UNROLL(24) for (size_t i = 1; i < kSums; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  return sum_of(sums[0]);
}

// Each extension goes with the best target of the CPUs that have it.
Extensions usable_extensions() {
  if constexpr (std::is_same_v<ExtraDots, NoDots>) return {};
  Extensions usable = cpu_extensions();
  if constexpr (std::is_same_v<ExtraDots, OwnDots>) usable.has_dots = false;
  if constexpr (HWY_TARGET == HWY_AVX2) usable.bf16 = usable.bytes = {};
  return usable;
}

template <class Dots>
Kernels kernels_with(const Extensions& extensions) {
  return {hwy::TargetName(HWY_TARGET),
          extensions,
          Dots::kIsMixed,
          multiply<Dots>,
          quantize,
          quantize_sharing_scales,
          round_to_bf16,
          normalize,
          activate,
          rotate,
          maximum,
          argmax,
          exponentiate,
          scale,
          blend,
          convolve,
          delta_step,
          convert,
          read_streams<>,
          multiply_add};
}

Kernels best_kernels() {
  const Extensions extensions = usable_extensions();
  if (extensions.has_dots) return kernels_with<ExtraDots>(extensions);
  return kernels_with<OwnDots>(extensions);
}

}  // namespace

const Kernels* kernel_table() {
  static const Kernels table = best_kernels();
  return &table;
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench {

HWY_EXPORT(kernel_table);

const Kernels& cpu_kernels() { return *HWY_DYNAMIC_DISPATCH(kernel_table)(); }

}  // namespace nightbench
#endif
