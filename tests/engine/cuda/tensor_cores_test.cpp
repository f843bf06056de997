// The kernels on tensor cores by themselves, with each generation's instructions. A whole model's tolerance
// allows for rounding that would hide a small fault in them.

#include "engine/cuda/packed_rows.h"
#include "engine/cuda/runtime.h"
#include "engine/model/quantization.h"
#include "tests/engine/cuda/emulator/emulator.h"
#include "tests/support/expect.h"

namespace nightbench::cuda {

// The parameter is the GPU's major version.
class TensorCores : public testing::TestWithParam<int> {
 public:
  TensorCores() { emulator::state.major = GetParam(); }
  ~TensorCores() override { emulator::state = {}; }

 protected:
  template <class T>
  T* on_device(const std::vector<T>& values) {
    T* data = memory.take<T>({values.size()});
    gpu.upload(data, std::as_bytes(std::span(values)));
    return data;
  }

  std::vector<float> on_host(const float* data, size_t count) const {
    std::vector<float> values(count);
    gpu.download(std::as_writable_bytes(std::span(values)), data);
    return values;
  }

  // Multiples of 1/16 from -2 to 2, which 16 bits hold exactly.
  std::vector<float> seeded(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random.below(65)) / 16 - 2;
    return values;
  }

  struct Weights {
    Matrix matrix;
    std::vector<float> values;
  };

  // Any bytes are a block, once its scales are of a usual size.
  Weights seeded_blocks(WeightType type, int rows, size_t columns, size_t experts) {
    const BlockLayout block = block_layout(type);
    const size_t all_rows = experts * static_cast<size_t>(rows);
    std::vector<std::byte> bytes(all_rows * row_bytes(type, columns));
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.below(256));
    for (size_t at = block.header_at; at < bytes.size(); at += block.bytes) {
      if (type == WeightType::mxfp4) bytes[at] = static_cast<std::byte>(125 + random.below(4));
      for (size_t high = 1; high < block.header_bytes && (high == 1 || type != WeightType::iq4_xs); high += 2)
        bytes[at + high] = (bytes[at + high] & std::byte{0x87}) | std::byte{0x20};
    }
    Weight weight;
    weight.columns = columns;
    weight.type = type;
    const RowLayout layout(weight, Precision::int4);
    std::vector<char> packed(all_rows * layout.bytes);
    std::vector<Half> scales(all_rows * layout.scales);
    std::vector<float> values(all_rows * columns);
    for (size_t row = 0; row < all_rows; ++row) {
      const auto own = std::span(bytes).subspan(row * row_bytes(type, columns), row_bytes(type, columns));
      layout.pack(own, reinterpret_cast<std::byte*>(&packed[row * layout.bytes]),
                  scales.data() + row * layout.scales);
      nightbench::dequantize(type, own.data(), std::span(values).subspan(row * columns, columns));
    }
    return {{on_device(packed), reinterpret_cast<uint16_t*>(on_device(scales)), rows,
             static_cast<int>(columns), static_cast<int>(layout.bytes), layout.format, type},
            values};
  }

  // Whole numbers up to 127 under a power of two for each run, so that quantizing changes none.
  std::vector<float> seeded_inputs(size_t count) {
    std::vector<float> values(count);
    for (size_t first = 0; first < count; first += kQuantBlock) {
      const float scale = 0x1p-8F * static_cast<float>(1 << random.below(3));
      for (size_t i = 0; i < kQuantBlock; ++i)
        values[first + i] = scale * (static_cast<float>(random.below(255)) - 127);
      values[first + random.below(kQuantBlock)] = 127 * scale;
    }
    return values;
  }

  static double dot(const float* left, const float* right, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; ++i) sum += double{left[i]} * right[i];
    return sum;
  }

  // The worst difference, as a share of the largest value. It is NaN if any is.
  static double worst_error(const std::vector<float>& actual, const std::vector<double>& expected) {
    double worst = 0;
    double largest = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (std::isnan(actual[i])) return actual[i];
      worst = std::max(worst, std::abs(actual[i] - expected[i]));
      largest = std::max(largest, std::abs(expected[i]));
    }
    return worst / largest;
  }

  Gpu gpu;
  Memory memory{Memory::Mode::allocates};
  Random random{1};
};

INSTANTIATE_TEST_SUITE_P(OfSm, TensorCores, testing::Values(7, 8));

// The runs are more than the warps take at once, and 35 outputs are a tile and a piece.
TEST_P(TensorCores, MultiplyEveryBlockTypeAsExactlyAsFp32Adds) {
  constexpr int kInputs = 17;
  constexpr int kOutputs = 35;
  for (const std::string& name : all_names<WeightType>()) {
    const auto type = parse_name<WeightType>(name);
    if (!is_quantized(type)) continue;
    const int columns = block_layout(type).weights > kQuantBlock ? 1280 : 1056;
    const auto depth = static_cast<size_t>(columns);
    const Weights weights = seeded_blocks(type, kOutputs, depth, 1);
    const std::vector<float> in = seeded_inputs(kInputs * depth);
    const std::vector<float> before = seeded(size_t{kInputs} * kOutputs);
    const Product product{.in = {on_device(in), kInputs, columns, columns},
                          .out = {on_device(before), kInputs, kOutputs, kOutputs},
                          .term = {weights.matrix},
                          .accumulate = true};
    check(multiply_integers(gpu.queue(), product, memory.take<Half>({kInputs, depth})), "multiply");
    std::vector<double> expected(before.begin(), before.end());
    for (size_t i = 0; i < expected.size(); ++i)
      expected[i] += dot(&in[i / kOutputs * depth], &weights.values[i % kOutputs * depth], depth);
    EXPECT_LT(worst_error(on_host(product.out.data, expected.size()), expected), 2e-6) << name;
  }
}

// The first expert has no rows, the second more than a pass serves, and the third a few.
TEST_P(TensorCores, MultiplyEachExpertsRowsByItsGateAndFactor) {
  constexpr int kInputs = 45;
  constexpr int kOutputs = 19;
  constexpr int kDepth = 96;
  const auto expert_of = [](size_t row) -> size_t { return row % 9 == 4 ? 2 : 1; };
  std::vector<int> rows(size_t{3} * kInputs, -1);
  std::vector<int> lengths(3);
  for (size_t row = kInputs; row-- > 0;)
    rows[expert_of(row) * kInputs + static_cast<size_t>(lengths[expert_of(row)]++)] = static_cast<int>(row);
  const Weights gate = seeded_blocks(WeightType::q5_1, kOutputs, kDepth, 3);
  const Weights factor = seeded_blocks(WeightType::q5_1, kOutputs, kDepth, 3);
  const std::vector<float> gate_bias = seeded(size_t{3} * kOutputs);
  const std::vector<float> factor_bias = seeded(size_t{3} * kOutputs);
  const std::vector<float> in = seeded_inputs(size_t{kInputs} * kDepth);
  const Product product{
      .in = {on_device(in), kInputs, kDepth, kDepth},
      .out = {memory.take<float>({kInputs, kOutputs}), kInputs, kOutputs, kOutputs},
      .term = {gate.matrix, on_device(gate_bias)},
      .factor = {factor.matrix, on_device(factor_bias)},
      .function = {Function::Kind::silu},
      .lists = {on_device(rows), on_device(lengths), on_device(std::vector{1, 2, -1}), 3, kInputs}};
  check(multiply_integers(gpu.queue(), product, memory.take<Half>({kInputs, kDepth})), "multiply");
  std::vector<double> expected(size_t{kInputs} * kOutputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const float* input = &in[i / kOutputs * kDepth];
    const size_t row = expert_of(i / kOutputs) * kOutputs + i % kOutputs;
    const double x = dot(input, &gate.values[row * kDepth], kDepth) + gate_bias[row];
    expected[i] =
        x / (1 + std::exp(-x)) * (dot(input, &factor.values[row * kDepth], kDepth) + factor_bias[row]);
  }
  EXPECT_LT(worst_error(on_host(product.out.data, expected.size()), expected), 2e-6);
}

// The scale undoes the kernel's change of base, so that only the softmax's weights are rounded.
TEST_P(TensorCores, AttendWithinTheRoundingOfTheWeights) {
  constexpr int kTokens = 70;
  constexpr int kHeads = 2;
  const auto scale = static_cast<float>(std::log(2) / 8);
  for (const auto& shape : std::map<size_t, size_t>{{23, 0}, {80, 9}, {256, 40}}) {
    const size_t size = shape.first;
    const size_t window = shape.second;
    const size_t stride = (size + 7) / 8 * 8;
    const std::vector<float> queries = seeded(size * kTokens * kHeads);
    const std::vector<float> keys = seeded(kTokens * size);
    const std::vector<float> values = seeded(kTokens * size);
    const std::vector<float> sinks = seeded(kHeads);
    const auto cached = [&](const std::vector<float>& side) {
      std::vector<Half> halves(kTokens * stride);
      for (size_t i = 0; i < side.size(); ++i) halves[i / size * stride + i % size] = narrow<Half>(side[i]);
      return reinterpret_cast<char*>(on_device(halves));
    };
    const int width = kHeads * static_cast<int>(size);
    const Attention attention{.qkv = {on_device(queries), kTokens, width, width},
                              .out = {memory.take<float>({queries.size()}), kTokens, width, width},
                              .cache = {cached(keys), cached(values), kTokens, kHeads, 1,
                                        static_cast<int>(size), static_cast<int>(stride)},
                              .progress = {nullptr, on_device(std::vector{0}), 1, kTokens},
                              .attended = kTokens,
                              .window = static_cast<int>(window),
                              .scale = scale,
                              .sinks = on_device(sinks),
                              .skips_behind_window = window > 0,
                              .skips_future = true,
                              .tokens = kTokens};
    check(attend(gpu.queue(), Format::f16, attention), "attend");
    std::vector<double> expected(queries.size());
    for (size_t row = 0; row < size_t{kTokens} * kHeads; ++row) {
      const size_t token = row / kHeads;
      double total = std::exp(sinks[row % kHeads]);
      for (size_t key = window > 0 && token >= window ? token + 1 - window : 0; key <= token; ++key) {
        const double weight = std::exp(scale * dot(&queries[row * size], &keys[key * size], size));
        total += weight;
        for (size_t i = 0; i < size; ++i) expected[row * size + i] += weight * values[key * size + i];
      }
      for (size_t i = 0; i < size; ++i) expected[row * size + i] /= total;
    }
    EXPECT_LT(worst_error(on_host(attention.out.data, expected.size()), expected), 0x1p-11) << size;
  }
}

}  // namespace nightbench::cuda
