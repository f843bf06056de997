#include "tests/engine/cpu/emulated_dots.h"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_SCALAR | HWY_EMU128))

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/engine/cpu/emulated_dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "engine/cpu/block_products-inl.h"
#include "engine/cpu/multiply-inl.h"

#if HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {
namespace {

struct EmulatedDots {
  static constexpr bool kIsMixed = true;
  static Quads add(Quads sums, Quads weights, Quads inputs) {
    auto* lanes = reinterpret_cast<int32_t*>(&sums);
    const auto* first = reinterpret_cast<const uint8_t*>(&weights);
    const auto* second = reinterpret_cast<const int8_t*>(&inputs);
    for (size_t at = 0; at < sizeof sums; ++at) lanes[at / 4] += first[at] * second[at];
    return sums;
  }
};

}  // namespace

void multiply_emulating(const Product& product) {
  if (product.weights.type == WeightType::q8_0) return multiply_by<QuantizedTiles<8, EmulatedDots>>(product);
  if (product.weights.type == WeightType::q4_0) return multiply_by<QuantizedTiles<4, EmulatedDots>>(product);
  multiply_any_blocks<EmulatedDots>(product);
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
nightbench::Multiply nightbench::multiply_with_emulated_vnni() {
#if HWY_TARGETS & HWY_AVX2
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) return N_AVX2::multiply_emulating;
#endif
  return nullptr;
}
#endif
