#include "base/random.h"
#include "engine/cpu/cpu_backend.h"
#include "tests/engine/conformance/on_backend.h"
#include "tests/engine/cpu/emulated_units.h"

namespace nightbench {

// Small whole numbers, so that every sum is exact. The depth is odd and spans two slices, and the panels are
// odd in number. Around the outputs lie values that must stay.
TEST(MatrixUnits, MultiplyBf16Exactly) {
  constexpr size_t kDepth = 547;
  constexpr size_t kWidth = 4 * kPanelWidth;
  Random random(5);
  const auto seeded = [&](size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random.below(17)) - 8;
    return values;
  };
  const std::vector<float> weights = seeded(3 * kPanelWidth * kDepth);
  const std::vector<float> bias = seeded(kWidth);
  const Block stored(2 * weights.size());
  cpu_kernels().convert(weights.data(), weights.size(), FloatType::bf16, stored.bytes());
  const Panels panels{WeightType::bf16, stored.bytes(), 2 * kDepth * kPanelWidth};
  for (const size_t rows : {size_t{1}, size_t{16}, size_t{51}}) {
    std::vector<float> in = seeded(rows * kDepth);
    std::vector<InputBlock> rounded(rows * input_stride(kDepth), InputBlock{{.scale = NAN}, -1, -1});
    for (size_t row = 0; row < rows; ++row)
      cpu_kernels().round_to_bf16(&in[row * kDepth], kDepth, &rounded[row * input_stride(kDepth)]);
    const std::vector<float> before = seeded((rows + 1) * kWidth);
    const auto multiplied = [&](MatrixUnit unit, bool has_bias, bool accumulates) {
      std::vector<float> out = before;
      cpu_kernels().multiply({{in.data(), kDepth},
                              panels,
                              {out.data(), kWidth},
                              rows,
                              3,
                              kDepth,
                              has_bias ? bias.data() : nullptr,
                              accumulates,
                              rounded.data(),
                              false,
                              unit});
      return out;
    };
    for (const Extensions& units : units_to_test()) {
      for (const auto& [has_bias, accumulates] :
           {std::pair(false, false), {false, true}, {true, false}, {true, true}}) {
        EXPECT_EQ(multiplied(units.bf16.multiply, has_bias, accumulates),
                  multiplied(nullptr, has_bias, accumulates))
            << units.suffix() << ", " << rows << " rows, bias " << has_bias << ", accumulates "
            << accumulates;
      }
    }
  }
}

class OnMatrixUnits : public OnEachArchitecture {
 protected:
  void use(const Extensions& units) {
    kernels_.extensions = units;
    backend = make_cpu_backend(kernels_);
  }

 private:
  Kernels kernels_ = cpu_kernels();
};

INSTANTIATE_TEST_SUITE_P(Of, OnMatrixUnits,
                         testing::Values("qwen3", "gpt2", "qwen3_5_moe_text", "gemma4_text"),
                         [](const auto& test) { return test.param; });

TEST_P(OnMatrixUnits, APromptAgreesWithTheReference) {
  const Params bf16 = {{"precision", "bf16"}, {"prompt_len", 17}, {"new_tokens", 2}};
  use({});
  const double plain = agreement(bf16).error;
  for (const Extensions& units : units_to_test()) {
    if (units.bf16.multiply == nullptr) continue;
    SCOPED_TRACE(units.suffix());
    use(units);
    EXPECT_EQ(backend->types(Precision::bf16).activations, "bf16");
    const Agreement found = agreement(bf16);
    EXPECT_TRUE(found.holds()) << found.error;
    EXPECT_NE(found.error, plain) << "the unit did not run";
    if (units.bytes_take_single_runs)
      expect_agreement({{"precision", "int4"}, {"prompt_len", 17}, {"new_tokens", 2}});
  }
}

}  // namespace nightbench
