#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "engine/cpu/kernels.h"

namespace nightbench {

class CpuKernels : public testing::Test {
 protected:
  static void on_each_instruction_set(const auto& check) {
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      SCOPED_TRACE(hwy::TargetName(target));
      check(cpu_kernels());
    }
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_F(CpuKernels, ExponentialsAreRightToTwoUnitsInTheLastPlace) {
  std::vector<float> exponents(4096);
  for (size_t i = 0; i < exponents.size(); ++i) exponents[i] = -79 + 0.029F * static_cast<float>(i);
  on_each_instruction_set([&](const Kernels& kernels) {
    std::vector<float> powers = exponents;
    kernels.exponentiate(powers.data(), powers.size(), 0);
    for (size_t i = 0; i < powers.size(); ++i)
      ASSERT_NEAR(powers[i] / std::exp(double{exponents[i]}), 1, 0x1p-22) << exponents[i];
  });
}

// Small whole numbers, so that every sum is exact in every type. Each size of tile is an instance of its own.
TEST_F(CpuKernels, ProductsAreExactForEverySizeOfTile) {
  constexpr size_t kDepth = 5;
  constexpr size_t kMostRows = 60;
  constexpr size_t kMostPanels = 9;
  constexpr size_t kWidth = kMostPanels * kPanelWidth;
  Random random(4);
  const auto seeded = [&](size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random.below(17)) - 8;
    return values;
  };
  std::vector<float> in = seeded(kMostRows * kDepth);
  const std::vector<float> weights = seeded(kWidth * kDepth);
  const std::vector<float> bias = seeded(kWidth);
  const std::vector<float> before = seeded(kMostRows * kWidth);
  std::vector<float> after = before;
  for (size_t at = 0; at < after.size(); ++at) {
    const size_t column = at % kWidth;
    after[at] += bias[column];
    for (size_t k = 0; k < kDepth; ++k)
      after[at] += in[at / kWidth * kDepth + k] *
                   weights[(column / kPanelWidth * kDepth + k) * kPanelWidth + column % kPanelWidth];
  }
  on_each_instruction_set([&](const Kernels& kernels) {
    for (const FloatType type : {FloatType::f32, FloatType::f16, FloatType::bf16}) {
      const Block stored(weights.size() * size_of(type));
      kernels.convert(weights.data(), weights.size(), type, stored.bytes());
      const Panels panels{weight_type_of(type), stored.bytes(), kDepth * kPanelWidth * size_of(type)};
      for (size_t rows = 1; rows <= kMostRows; ++rows) {
        for (size_t count = 1; count <= kMostPanels; ++count) {
          std::vector<float> out = before;
          std::vector<float> expected = before;
          for (size_t row = 0; row < rows; ++row)
            std::copy_n(&after[row * kWidth], count * kPanelWidth, &expected[row * kWidth]);
          kernels.multiply(
              {{in.data(), kDepth}, panels, {out.data(), kWidth}, rows, count, kDepth, bias.data(), true});
          ASSERT_EQ(out, expected) << rows << " rows by " << count << " panels";
        }
      }
    }
  });
}

// The limit counts every byte, so a probe that left some out would overstate it.
TEST_F(CpuKernels, TheBandwidthProbeReadsEveryValueInEachWay) {
  on_each_instruction_set([&](const Kernels& kernels) {
    for (const size_t streams : {1U, 2U, 4U, 8U}) {
      std::vector<float> values(streams * 5 * kPanelWidth);
      for (float& value : values) {
        value = 1;
        for (const bool prefetches : {false, true})
          ASSERT_EQ(kernels.read_streams(values.data(), values.size(), streams, prefetches), 1) << streams;
        value = 0;
      }
    }
  });
}

}  // namespace nightbench
