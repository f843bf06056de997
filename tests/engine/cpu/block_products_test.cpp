#include <hwy/targets.h>

#include <numeric>

#include "base/random.h"
#include "core/fingerprint.h"
#include "engine/cpu/packed_weights.h"
#include "tests/support/expect.h"
#include "tests/support/random_model.h"

namespace nightbench {

// The conformance tolerance has to allow for inputs that round the other way. Here none can. The depth spans
// two slices and a half, and the panels are odd in number.
TEST(BlockProducts, AreThoseOfTheDequantizedWeightsOnEveryInstructionSet) {
  constexpr size_t kDepth = 1280;
  constexpr size_t kOutputs = 3 * kPanelWidth;
  constexpr size_t kMostRows = 131;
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
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      std::vector<InputBlock> blocks(kMostRows * input_stride(kDepth));
      for (size_t row = 0; row < kMostRows; ++row)
        cpu_kernels().quantize(&inputs[row * kDepth], kDepth, &blocks[row * input_stride(kDepth)]);
      for (const size_t rows : {size_t{1}, size_t{2}, size_t{7}, size_t{11}, kMostRows}) {
        std::vector<float> out(rows * kOutputs, 1);
        cpu_kernels().multiply({{},
                                packed.matrix(0),
                                {out.data(), kOutputs},
                                rows,
                                3,
                                kDepth,
                                bias.data(),
                                true,
                                blocks.data()});
        for (size_t at = 0; at < out.size(); ++at)
          ASSERT_NEAR(out[at], exact[at], 1e-5)
              << name << " on " << hwy::TargetName(target) << ", " << rows << " rows";
      }
    }
    hwy::SetSupportedTargetsForTest(0);
    if (cpu_kernels().quantize_sharing_scales == nullptr || !is_k_quant(parse_name<WeightType>(name)))
      continue;

    // Requantized, a weight is off by about 1% of a usual one's size.
    for (const size_t rows : {size_t{1}, size_t{7}, kMostRows}) {
      std::vector<InputBlock> blocks(rows * input_stride(kDepth));
      for (size_t row = 0; row < rows; ++row)
        cpu_kernels().quantize_sharing_scales(&inputs[row * kDepth], kDepth,
                                              &blocks[row * input_stride(kDepth)]);
      std::vector<float> out(rows * kOutputs, 1);
      cpu_kernels().multiply({{},
                              packed.matrix(0),
                              {out.data(), kOutputs},
                              rows,
                              3,
                              kDepth,
                              bias.data(),
                              true,
                              blocks.data(),
                              true});
      std::vector<double> ours, wanted;
      for (size_t at = 0; at < out.size(); ++at) {
        ours.push_back(out[at] - 3);
        wanted.push_back(exact[at] - 3);
      }
      EXPECT_LT(relative_error(ours, wanted), 0.014) << name << ", " << rows << " rows";
    }
  }
}

}  // namespace nightbench
