// Compiles the products that unpack their weights, for each instruction set.

#include "engine/cpu/kernels.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/block_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "engine/cpu/block_products-inl.h"
#include "engine/cpu/unit_slices-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

void multiply_unpacking(const Product& product) {
  if (product.unit != nullptr) return multiply_on_unit(product);
  if (cpu_extensions().has_dots) return multiply_any_blocks<ExtraDots>(product);
  multiply_any_blocks<OwnDots>(product);
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench {

HWY_EXPORT(multiply_unpacking);

void multiply_blocks(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_unpacking)(product); }

}  // namespace nightbench
#endif
