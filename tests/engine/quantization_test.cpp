#include "engine/model/quantization.h"

#include <hwy/targets.h>

#include <numeric>

#include "engine/cpu/packed_weights.h"
#include "engine/model/presets.h"
#include "engine/model/random_weights.h"
#include "tests/support/expect.h"
#include "tests/support/random_model.h"

namespace nightbench {
namespace {

std::vector<float> random_floats(Random& random, size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.below(2001)) / 500 - 2;
  return values;
}

// A row of weights times a row of inputs, block by block in exact integers.
double quantized_dot(std::span<const float> weights, std::span<const float> inputs, Precision precision) {
  double total = 0;
  for (size_t first = 0; first < weights.size(); first += kQuantBlock) {
    const size_t count = std::min(kQuantBlock, weights.size() - first);
    const QuantizedBlock a = quantize_weights(weights.subspan(first, count), precision);
    const QuantizedBlock b = quantize_inputs(inputs.subspan(first, count));
    total +=
        std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0) * double{a.scale} * b.scale;
  }
  return total;
}

}  // namespace

TEST(Quantization, StaysWithinALevelAndKeepsZeroAndNan) {
  Random random(8);
  for (const auto& [precision, levels] : {std::pair(Precision::int8, 127.0F), {Precision::int4, 7.0F}}) {
    for (int round = 0; round < 100; ++round) {
      const std::vector<float> weights = random_floats(random, 32);
      const QuantizedBlock block = quantize_weights(weights, precision);
      for (size_t i = 0; i < 32; ++i)
        ASSERT_NEAR(static_cast<float>(block.values[i]) * block.scale, weights[i], 2 / levels);
    }
    EXPECT_EQ(quantize_weights(std::vector<float>(5), precision).scale, 0);
    EXPECT_TRUE(std::isnan(quantize_weights(std::vector<float>{1, NAN}, precision).scale));
  }
}

// The conformance tolerance has to allow for inputs that round the other way. Here none can.
TEST(Quantization, TheKernelsGiveTheExactIntegerSumsOnEveryInstructionSet) {
  const ScratchFolder folder;
  write_model(folder.path(), check_config(Architecture::llama));
  const Model model = describe_model(read_config(folder.path()));
  const WeightFiles files(folder.path(), model);
  const Weight& table = model.weights[0];
  const size_t panels = divide_up(table.rows, kPanelWidth);
  ThreadPool pool(1);
  Random random(9);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Precision precision : {Precision::int8, Precision::int4}) {
      const PackedWeights packed(model, files, precision, pool);
      for (const size_t rows : {1U, 2U, 3U, 5U, 7U, 12U, 20U}) {
        std::vector<float> inputs = random_floats(random, rows * table.columns);
        std::fill_n(inputs.begin(), kQuantBlock, -2.0F);  // the largest sums that a block can have
        std::vector<InputBlock> blocks(rows * input_stride(table.columns));
        std::vector<float> out(rows * panels * kPanelWidth);
        for (size_t row = 0; row < rows; ++row)
          cpu_kernels().quantize(&inputs[row * table.columns], table.columns,
                                 &blocks[row * input_stride(table.columns)]);
        cpu_kernels().multiply({{inputs.data(), table.columns},
                                packed.matrix(0),
                                {out.data(), panels * kPanelWidth},
                                rows,
                                panels,
                                table.columns,
                                nullptr,
                                false,
                                blocks.data()});
        std::vector<float> weights(table.columns);
        for (size_t index = 0; index < rows * table.rows; ++index) {
          files.read_row(0, index / rows, weights);
          const double exact = quantized_dot(
              weights, std::span(inputs).subspan(index % rows * table.columns, table.columns), precision);
          ASSERT_NEAR(out[index % rows * panels * kPanelWidth + index / rows], exact, 2e-6)
              << hwy::TargetName(target) << " " << name_of(precision);
        }
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace nightbench
