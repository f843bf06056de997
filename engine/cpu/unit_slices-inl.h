// A product of many rows on a matrix unit: lays the weights out as a UnitSlice, one slice after another.
#if defined(NIGHTBENCH_UNIT_SLICES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_UNIT_SLICES_INL
#undef NIGHTBENCH_UNIT_SLICES_INL
#else
#define NIGHTBENCH_UNIT_SLICES_INL
#endif

#include <algorithm>

#include "engine/cpu/requantized_tiles-inl.h"
#include "engine/cpu/units/unit_product.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// Each of these fills the slice from one or two whole panels, with the runs from `first` on.
using FillSlice = void (*)(const Product& panels, size_t first, size_t runs, UnitSlice& slice);

inline void pair_bf16(const Product& panels, size_t first, size_t runs, UnitSlice& slice) {
  const size_t depth = panels.depth;
  for (size_t column = 0; column < panels.panels * kPanelWidth; column += kLanes) {
    const auto* weights = reinterpret_cast<const uint16_t*>(panels.weights.from(column / kPanelWidth).data) +
                          column % kPanelWidth;
    const auto at = [&](size_t k) HWY_ATTR {
      if (k >= depth) return hn::Zero(Counts());
      return hn::PromoteTo(Counts(), hn::LoadU(hn::Rebind<uint16_t, Counts>(), weights + k * kPanelWidth));
    };
    for (size_t line = 0, k = first * kQuantBlock; line < runs * kBf16Lines; ++line, k += 2)
      hn::Store(hn::Or(at(k), hn::ShiftLeft<16>(at(k + 1))), Counts(), &slice.lines[line][column]);
  }
}

// Q8_0 and Q4_0 lose nothing: each run keeps its own scale.
template <int Bits>
void spread_runs(const Product& panels, size_t first, size_t runs, UnitSlice& slice) {
  constexpr BlockLayout kLayout = block_layout(Bits == 8 ? WeightType::q8_0 : WeightType::q4_0);
  for (size_t column = 0; column < panels.panels * kPanelWidth; column += kLanes) {
    const std::byte* panel = panels.weights.from(column / kPanelWidth).data;
    const size_t lane = column % kPanelWidth;
    for (size_t run = 0; run < runs; ++run) {
      store(load(reinterpret_cast<const Half*>(panel + panel_header_offset(kLayout, first + run)) + lane),
            &slice.scales[run][column]);
      const auto* words = reinterpret_cast<const int32_t*>(panel + panel_words_offset(kLayout, first + run));
      HWY_UNROLL(8) for (size_t group = 0; group < kByteLines; ++group) {
        const Quads word = hn::LoadU(Counts(), words + group % Bits * kPanelWidth + lane);
        const Quads nibbles = hn::And(group < 4 ? word : hn::ShiftRight<4>(word), each_byte(15));
        hn::Store(Bits == 8 ? hn::Xor(word, each_byte(128)) : hn::Add(nibbles, each_byte(120)), Counts(),
                  &slice.lines[run * kByteLines + group][column]);
      }
    }
  }
}

template <WeightType Type>
void requantize_panels(const Product& panels, size_t first, size_t runs, UnitSlice& slice) {
  // A unit runs only beside these targets.
  if constexpr (!std::is_same_v<ExtraDots, NoDots>) {
    for (size_t index = 0; index < strip_pairs(panels); ++index) {
      const size_t column = index * kStrips * kLanes;
      requantize<Type>(StripPair(panels, index), first, runs,
                       {&slice.lines[0][column], &slice.scales[0][column], kUnitWidth});
    }
  }
}

inline FillSlice filler_for(WeightType type) {
  using enum WeightType;
  switch (type) {
    case bf16: return pair_bf16;
    case q8_0: return spread_runs<8>;
    case q4_0: return spread_runs<4>;
    case q2_k: return requantize_panels<q2_k>;
    case q3_k: return requantize_panels<q3_k>;
    case q4_k: return requantize_panels<q4_k>;
    case q5_k: return requantize_panels<q5_k>;
    default: return requantize_panels<q6_k>;
  }
}

// The stored weights of a slice of one panel.
inline std::span<const std::byte> slice_of(const Product& product, size_t panel, size_t first, size_t runs) {
  if (panel >= product.panels) return {};
  const size_t run_bytes = product.weights.stride / divide_up(product.depth, kQuantBlock);
  return {product.weights.from(panel).data + first * run_bytes, runs * run_bytes};
}

// A slice of all the inputs stays in the second-level cache while the panels pass over it.
inline void multiply_on_unit(const Product& product) {
  for (size_t row = 0; product.bias != nullptr && row < product.rows; ++row) {
    float* out = product.out.row(row);
    for (size_t column = 0; column < product.panels * kPanelWidth; column += kLanes) {
      const Vector bias = load(product.bias + column);
      store(product.accumulate ? hn::Add(bias, load(out + column)) : bias, out + column);
    }
  }
  const FillSlice fill = filler_for(product.weights.type);
  const size_t all = divide_up(product.depth, kQuantBlock);
  const size_t runs_a_scale = product.inputs_share_scales ? 8 : 1;
  static_assert(kSliceRuns % 8 == 0);
  const size_t most = round_up(divide_up(all, divide_up(all, kSliceRuns)), runs_a_scale);
  UnitSlice slice{};
  for (size_t first = 0; first < all; first += most) {
    const size_t runs = std::min(most, all - first);
    const bool overwrites = first == 0 && !product.accumulate && product.bias == nullptr;
    for (size_t panel = 0; panel < product.panels; panel += 2) {
      const Product part = product.part(0, product.rows, panel, std::min<size_t>(2, product.panels - panel));
      fill(part, first, runs, slice);
      product.unit({part.quantized + first,
                    input_stride(part.depth),
                    part.rows,
                    part.out,
                    part.panels,
                    runs,
                    runs_a_scale,
                    slice,
                    overwrites,
                    {slice_of(product, panel + 2, first, runs), slice_of(product, panel + 3, first, runs)}});
    }
  }
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
