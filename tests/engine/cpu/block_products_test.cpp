#include <hwy/targets.h>

#include <numeric>

#include "base/random.h"
#include "core/fingerprint.h"
#include "engine/cpu/packed_weights.h"
#include "tests/engine/cpu/emulated_dots.h"
#include "tests/engine/cpu/emulated_units.h"
#include "tests/support/expect.h"
#include "tests/support/random_model.h"

namespace nightbench {

// The conformance tolerance has to allow for inputs that round the other way. Here none can. The depth spans
// four slices and a half, which a unit cuts at odd runs, and the panels are odd in number.
TEST(BlockProducts, AreThoseOfTheDequantizedWeightsOnEveryInstructionSet) {
  constexpr size_t kDepth = 2304;
  constexpr size_t kOutputs = 3 * kPanelWidth;
  constexpr size_t kMostRows = 131;
  using Counts = std::vector<size_t>;
  Random random(3);
  std::vector<float> inputs(kMostRows * kDepth);
  for (float& value : inputs) value = static_cast<float>(random.below(2001)) / 1000 - 1;
  std::fill_n(inputs.begin(), kQuantBlock, -1.0F);  // the largest sums that a run can have
  std::vector<double> rounded;
  for (size_t first = 0; first < inputs.size(); first += kQuantBlock) {
    const QuantizedBlock block = quantize_inputs(std::span(inputs).subspan(first, kQuantBlock));
    for (const int8_t value : block.values) rounded.push_back(value * double{block.scale});
  }
  const std::vector<float> bias(kOutputs, 2);
  ThreadPool pool(1);

  for (const std::string& name : all_names<WeightType>()) {
    if (!is_quantized(parse_name<WeightType>(name))) continue;
    const ScratchFolder folder;
    write_model(folder.path(), fmt::format(R"({{"model_type": "llama", "vocab_size": {}, "hidden_size": {},
        "intermediate_size": 1, "num_hidden_layers": 1, "num_attention_heads": 1, "head_dim": 2,
        "block_types": ["{}"]}})",
                                           kOutputs, kDepth, name));
    const Model model = describe_model(read_config(folder.path()));
    const WeightFiles files(folder.path(), model);
    const PackedWeights packed(model, files, Precision::fp32, pool);
    std::vector<double> exact(kMostRows * kOutputs);
    for (size_t output = 0; output < kOutputs; ++output) {
      std::vector<float> weights(kDepth);
      std::vector<float> looked_up(kDepth);
      files.read_row(0, output, weights);
      packed.add_row(0, output, 1, looked_up.data());
      ASSERT_EQ(looked_up, weights) << name;
      for (size_t row = 0; row < kMostRows; ++row)
        exact[row * kOutputs + output] =
            std::inner_product(weights.begin(), weights.end(), &rounded[row * kDepth], 3.0);
    }
    const auto multiplied = [&](Multiply multiply, MatrixUnit unit, bool shares_scales, size_t rows) {
      const RoundInputs round =
          shares_scales ? cpu_kernels().quantize_sharing_scales : cpu_kernels().quantize;
      std::vector<InputBlock> blocks(rows * input_stride(kDepth));
      for (size_t row = 0; row < rows; ++row)
        round(&inputs[row * kDepth], kDepth, &blocks[row * input_stride(kDepth)]);
      std::vector<float> out(rows * kOutputs, 1);
      // With 7 or 16 rows, the product replaces what is there.
      const bool adds = rows != 7 && rows != 16;
      multiply({{},
                packed.matrix(0),
                {out.data(), kOutputs},
                rows,
                3,
                kDepth,
                adds ? bias.data() : nullptr,
                adds,
                blocks.data(),
                shares_scales,
                unit});
      for (float& value : out) value += adds ? 0.0F : 3.0F;
      return out;
    };
    const auto expect_exact = [&](const char* where, Multiply multiply, MatrixUnit unit,
                                  const Counts& counts) {
      for (const size_t rows : counts) {
        const std::vector<float> out = multiplied(multiply, unit, false, rows);
        for (size_t at = 0; at < out.size(); ++at)
          ASSERT_NEAR(out[at], exact[at], 1e-5) << name << " on " << where << ", " << rows << " rows";
      }
    };
    // Requantized, a weight is off by about 1% of a usual one's size.
    const auto expect_close = [&](const char* where, Multiply multiply, MatrixUnit unit,
                                  const Counts& counts) {
      for (const size_t rows : counts) {
        std::vector<double> ours, wanted;
        for (const float value : multiplied(multiply, unit, true, rows)) {
          wanted.push_back(exact[ours.size()] - 3);
          ours.push_back(value - 3);
        }
        EXPECT_LT(relative_error(ours, wanted), 0.014) << name << " on " << where << ", " << rows << " rows";
      }
    };

    const auto type = parse_name<WeightType>(name);
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      const Kernels& kernels = cpu_kernels();
      expect_exact(kernels.target, kernels.multiply, nullptr, {1, 2, 7, 11, kMostRows});
      if (kernels.requantizes && is_k_quant(type))
        expect_close(kernels.target, kernels.multiply, nullptr, {1, 7, kMostRows});
    }
    hwy::SetSupportedTargetsForTest(0);
    if (const Multiply emulated = multiply_with_emulated_vnni()) {
      expect_exact("emulated AVX-VNNI", emulated, nullptr, {1, 2, 7});
      if (is_k_quant(type)) expect_close("emulated AVX-VNNI", emulated, nullptr, {1, 11});
    }
    for (const Extensions& units : units_to_test()) {
      const auto [unit_name, unit] = units.bytes;
      if (unit == nullptr) continue;
      // Only the targets of CPUs that may have a unit can requantize for one.
      if (is_k_quant(type) &&
          testing::Value(cpu_kernels().target, testing::ContainsRegex("^AVX2|^AVX3_|^NEON")))
        expect_close(unit_name, cpu_kernels().multiply, unit, {1, type == WeightType::q4_k ? 49U : 7U});
      if (type == WeightType::q8_0 || type == WeightType::q4_0)
        expect_exact(unit_name, cpu_kernels().multiply, unit, {1, 16, 49});
    }
  }
}

}  // namespace nightbench
