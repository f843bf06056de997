// Products with the block types that take work to unpack. One row unpacks the weights in registers as they
// come from memory. More rows unpack a slice into the first-level cache once, and pass over it tile by tile.
#if defined(NIGHTBENCH_BLOCK_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_BLOCK_PRODUCTS_INL
#undef NIGHTBENCH_BLOCK_PRODUCTS_INL
#else
#define NIGHTBENCH_BLOCK_PRODUCTS_INL
#endif

#include <algorithm>

#include "engine/cpu/requantized_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// Calls the instantiation that has `rows` rows.
template <class AnySlice, size_t RowCount = AnySlice::kRows>
HWY_INLINE void multiply_tile_of(size_t rows, const Product& product, const StripPair& pair,
                                 const AnySlice& slice, size_t row, Upcoming& upcoming) {
  if constexpr (RowCount > AnySlice::kFewestRows) {
    if (rows < RowCount)
      return multiply_tile_of<AnySlice, RowCount - 1>(rows, product, pair, slice, row, upcoming);
  }
  multiply_tile<RowCount>(product, pair, slice, row, upcoming);
}

// With few rows, memory is the limit, so each pair of strips is read to its end. With many, a slice of all
// the inputs stays in the second-level cache while the strips pass over it.
template <class AnySlice>
HWY_NOINLINE void multiply_rows(const Product& product, void (*unpack_slice)(const StripPair&, AnySlice&)) {
  constexpr size_t kCachedInputs = 4096;
  const BlockLayout layout = block_layout(product.weights.type);
  const size_t runs = product.depth / kQuantBlock;
  const size_t slices = divide_up(runs, kSliceRuns);
  const size_t pairs = strip_pairs(product);
  const Split rows{product.rows, divide_up(product.rows, AnySlice::kRows)};
  const size_t band = std::clamp<size_t>(kCachedInputs / (product.rows * kSliceRuns), 1, slices);
  const size_t slice_bytes = panel_header_offset(layout, kSliceRuns * kQuantBlock / layout.weights);
  const size_t step = divide_up(slice_bytes, rows.parts * kSliceRuns);

  AnySlice slice;
  for (size_t first = 0; first < slices; first += band) {
    const size_t end = std::min(slices, first + band);
    for (size_t index = 0; index < pairs; ++index) {
      const StripPair pair(product, index);
      const StripPair following(product, (index + 1) % pairs);
      for (size_t at = first; at < end; ++at) {
        slice.first = at * kSliceRuns;
        slice.count = std::min(kSliceRuns, runs - slice.first);
        unpack_slice(pair, slice);
        const StripPair& next = at + 1 < end ? pair : following;
        const size_t offset = slice_bytes * (at + 1 < end ? at + 1 : index + 1 < pairs ? first : end);
        Upcoming upcoming{{next.panels[0] + offset, next.panels[1] + offset}, step};
        for (size_t tile = 0, row = 0; tile < rows.parts; ++tile) {
          const size_t count = product.rows / rows.parts + (tile < product.rows % rows.parts ? 1 : 0);
          multiply_tile_of(count, product, pair, slice, row, upcoming);
          row += count;
        }
      }
    }
  }
}

template <WeightType Type, class Dots>
void multiply_type(const Product& product) {
  if constexpr (Dots::kIsMixed && is_k_quant(Type)) {
    if (product.inputs_share_scales) return multiply_rows(product, requantize_slice<Type, Dots>);
  }
  if (product.rows == 1) return multiply_row<Type, Dots>(product);
  multiply_rows(product, unpack<Type, CodingOf<Type, Dots>>);
}

template <class Dots>
void multiply_any_blocks(const Product& product) {
  using enum WeightType;
  switch (product.weights.type) {
    case q4_1: return multiply_type<q4_1, Dots>(product);
    case q5_0: return multiply_type<q5_0, Dots>(product);
    case q5_1: return multiply_type<q5_1, Dots>(product);
    case q2_k: return multiply_type<q2_k, Dots>(product);
    case q3_k: return multiply_type<q3_k, Dots>(product);
    case q4_k: return multiply_type<q4_k, Dots>(product);
    case q5_k: return multiply_type<q5_k, Dots>(product);
    case q6_k: return multiply_type<q6_k, Dots>(product);
    case iq4_nl: return multiply_type<iq4_nl, Dots>(product);
    case iq4_xs: return multiply_type<iq4_xs, Dots>(product);
    default: return multiply_type<mxfp4, Dots>(product);
  }
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
