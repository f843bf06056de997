#pragma once

// The types that a weight is stored in, and how ggml's block types spell their values. CUDA kernels use this
// too, so it is C++17 with no library behind it.

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define NIGHTBENCH_ON_DEVICE_TOO __host__ __device__
#define NIGHTBENCH_UNROLL _Pragma("unroll")
#else
#define NIGHTBENCH_ON_DEVICE_TOO
#define NIGHTBENCH_UNROLL
#endif

namespace nightbench {

// clang-format off
enum class WeightType {
  f32, f16, bf16, q8_0, q4_0, q4_1, q5_0, q5_1, q2_k, q3_k, q4_k, q5_k, q6_k, iq4_nl, iq4_xs, mxfp4
};
// clang-format on

// A row is a series of blocks. A block has a header of one or two scales, and words of four bytes.
struct BlockLayout {
  size_t weights;
  size_t bytes;
  size_t header_bytes = 0;
  size_t header_at = 0;
  int bits = 0;  // of each weight's code

  NIGHTBENCH_ON_DEVICE_TOO constexpr size_t words_at() const { return header_at == 0 ? header_bytes : 0; }
  NIGHTBENCH_ON_DEVICE_TOO constexpr size_t words() const { return (bytes - header_bytes) / 4; }
};

NIGHTBENCH_ON_DEVICE_TOO constexpr BlockLayout block_layout(WeightType type) {
  switch (type) {
    case WeightType::f32: return {1, 4};
    case WeightType::f16:
    case WeightType::bf16: return {1, 2};
    case WeightType::q8_0: return {32, 34, 2, 0, 8};
    case WeightType::q4_0:
    case WeightType::iq4_nl: return {32, 18, 2, 0, 4};
    case WeightType::q4_1: return {32, 20, 4, 0, 4};
    case WeightType::q5_0: return {32, 22, 2, 0, 5};
    case WeightType::q5_1: return {32, 24, 4, 0, 5};
    case WeightType::q2_k: return {256, 84, 4, 80, 2};
    case WeightType::q3_k: return {256, 110, 2, 108, 3};
    case WeightType::q4_k: return {256, 144, 4, 0, 4};
    case WeightType::q5_k: return {256, 176, 4, 0, 5};
    case WeightType::q6_k: return {256, 210, 2, 208, 6};
    case WeightType::iq4_xs: return {256, 136, 4, 0, 4};
    default: return {32, 17, 1, 0, 4};
  }
}

NIGHTBENCH_ON_DEVICE_TOO constexpr bool is_quantized(WeightType type) { return type > WeightType::bf16; }
constexpr bool is_k_quant(WeightType type) { return type >= WeightType::q2_k && type <= WeightType::q6_k; }

// Whether each 16 weights have a scale of their own, and not each 32.
NIGHTBENCH_ON_DEVICE_TOO constexpr bool scales_half_runs(WeightType type) {
  return type == WeightType::q2_k || type == WeightType::q3_k || type == WeightType::q6_k;
}

// The levels that the codes 0 to 15 stand for, as signed bytes from the lowest on. MXFP4's are doubled.
inline constexpr uint64_t kIq4LowLevels = 0xF6EADDCFBFAD9881;
inline constexpr uint64_t kIq4HighLevels = 0x7159453526190D01;
inline constexpr uint64_t kFp4LowLevels = 0x0C08060403020100;
inline constexpr uint64_t kFp4HighLevels = 0xF4F8FAFCFDFEFF00;

// 32 neighbouring weights of a row. Weight i is scales[i / 16] * level(i) - offsets[i / 16].
struct Run {
  uint32_t levels[8];  // four signed bytes in each
  float scales[2];
  float offsets[2];

  NIGHTBENCH_ON_DEVICE_TOO int level(int i) const { return static_cast<int8_t>(levels[i / 4] >> i % 4 * 8); }
  NIGHTBENCH_ON_DEVICE_TOO float weight(int i) const {
    return scales[i / 16] * static_cast<float>(level(i)) - offsets[i / 16];
  }
};

// Reads one run of one block.
class RunReader {
 public:
  NIGHTBENCH_ON_DEVICE_TOO RunReader(WeightType type, const void* row, size_t run)
      : type_(type),
        block_(static_cast<const uint8_t*>(row) +
               run * 32 / block_layout(type).weights * block_layout(type).bytes),
        run_(static_cast<int>(run % (block_layout(type).weights / 32))) {}

  NIGHTBENCH_ON_DEVICE_TOO Run read() const {
    Run run{};
    NIGHTBENCH_UNROLL for (int group = 0; group < 8; ++group) run.levels[group] = levels(group);
    NIGHTBENCH_UNROLL for (int half = 0; half < 2; ++half) {
      run.scales[half] = scale(2 * run_ + half);
      run.offsets[half] = offset(2 * run_ + half);
    }
    return run;
  }

 private:
  static constexpr uint32_t kEachByte = 0x01010101;

  // `count` bits of each of the four bytes at `at`, from bit `shift` on.
  NIGHTBENCH_ON_DEVICE_TOO uint32_t bits(int at, int shift, int count) const {
    uint32_t word = 0;
    memcpy(&word, block_ + at, sizeof word);
    return word >> shift & ((1U << count) - 1) * kEachByte;
  }
  // Of 16 bytes whose low nibbles are the run's first half.
  NIGHTBENCH_ON_DEVICE_TOO uint32_t nibbles(int at, int group) const {
    return bits(at + group % 4 * 4, group / 4 * 4, 4);
  }
  // Of 32 bits, one for each weight. The product moves bit i of four to byte i.
  NIGHTBENCH_ON_DEVICE_TOO uint32_t fifth_bits(int at, int group) const {
    return (block_[at + group / 2] >> group % 2 * 4 & 15U) * 0x02040810U & 16 * kEachByte;
  }
  NIGHTBENCH_ON_DEVICE_TOO static uint32_t minus(uint32_t codes, uint32_t zero) {
    return (codes + (128 - zero) * kEachByte) ^ 128 * kEachByte;
  }
  NIGHTBENCH_ON_DEVICE_TOO static uint32_t look_up(uint32_t codes, uint64_t low, uint64_t high) {
    uint32_t found = 0;
    NIGHTBENCH_UNROLL for (int shift = 0; shift < 32; shift += 8) {
      const uint32_t code = codes >> shift & 15;
      found |= static_cast<uint32_t>((code < 8 ? low : high) >> code % 8 * 8 & 255) << shift;
    }
    return found;
  }

  NIGHTBENCH_ON_DEVICE_TOO uint32_t levels(int group) const {
    const int at = 4 * group;
    const int r = run_;
    switch (type_) {
      case WeightType::q8_0: return bits(2 + at, 0, 8);
      case WeightType::q4_0: return minus(nibbles(2, group), 8);
      case WeightType::q4_1: return nibbles(4, group);
      case WeightType::q5_0: return minus(nibbles(6, group) | fifth_bits(2, group), 16);
      case WeightType::q5_1: return nibbles(8, group) | fifth_bits(4, group);
      case WeightType::q2_k: return bits(16 + r / 4 * 32 + at, r % 4 * 2, 2);
      case WeightType::q3_k: return minus(bits(32 + r / 4 * 32 + at, r % 4 * 2, 2) | bits(at, r, 1) << 2, 4);
      case WeightType::q4_k: return bits(16 + r / 2 * 32 + at, r % 2 * 4, 4);
      case WeightType::q5_k: return bits(48 + r / 2 * 32 + at, r % 2 * 4, 4) | bits(16 + at, r, 1) << 4;
      case WeightType::q6_k:
        return minus(bits(r / 4 * 64 + r % 2 * 32 + at, r / 2 % 2 * 4, 4) |
                         bits(128 + r / 4 * 32 + at, r % 4 * 2, 2) << 4,
                     32);
      case WeightType::iq4_nl: return look_up(nibbles(2, group), kIq4LowLevels, kIq4HighLevels);
      case WeightType::iq4_xs: return look_up(nibbles(8 + 16 * r, group), kIq4LowLevels, kIq4HighLevels);
      default: return look_up(nibbles(1, group), kFp4LowLevels, kFp4HighLevels);
    }
  }

  NIGHTBENCH_ON_DEVICE_TOO static float from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  // The fp16 number at `at`, times a whole number. The product is exact.
  NIGHTBENCH_ON_DEVICE_TOO float times(int at, int factor) const {
    const uint32_t rest = block_[at] | (block_[at + 1] & 127U) << 8;
    const float size = rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                                    : from_bits((rest << 13) + ((rest >= 0x7C00 ? 224U : 112U) << 23));
    return (block_[at + 1] > 127 ? -size : size) * static_cast<float>(factor);
  }
  // Q4_K and Q5_K pack 8 scales (side 0) and 8 offsets (side 1) of 6 bits into 12 bytes.
  NIGHTBENCH_ON_DEVICE_TOO int six_bits(int side) const {
    const int byte = block_[4 + 4 * side + run_ % 4];
    return run_ < 4 ? byte & 63 : (block_[8 + run_] >> 4 * side & 15) | byte >> 6 << 4;
  }

  // `half` counts the block's halves of runs.
  NIGHTBENCH_ON_DEVICE_TOO float scale(int half) const {
    switch (type_) {
      case WeightType::q2_k: return times(80, block_[half] & 15);
      case WeightType::q3_k:
        return times(108, ((block_[96 + half % 8] >> half / 8 * 4 & 15) |
                           (block_[104 + half % 4] >> half / 4 * 2 & 3) << 4) -
                              32);
      case WeightType::q4_k:
      case WeightType::q5_k: return times(0, six_bits(0));
      case WeightType::q6_k: return times(208, static_cast<int8_t>(block_[192 + half]));
      case WeightType::iq4_xs:
        return times(0, ((block_[4 + run_ / 2] >> run_ % 2 * 4 & 15) |
                         (block_[2 + run_ / 4] >> run_ % 4 * 2 & 3) << 4) -
                            32);
      case WeightType::mxfp4:  // 2^(byte - 128)
        return from_bits(block_[0] < 2 ? 0x200000U << block_[0] : (block_[0] - 1U) << 23);
      default: return times(0, 1);
    }
  }

  NIGHTBENCH_ON_DEVICE_TOO float offset(int half) const {
    switch (type_) {
      case WeightType::q4_1:
      case WeightType::q5_1: return times(2, -1);
      case WeightType::q2_k: return times(82, block_[half] >> 4);
      case WeightType::q4_k:
      case WeightType::q5_k: return times(2, six_bits(1));
      default: return 0;
    }
  }

  WeightType type_;
  const uint8_t* block_;
  int run_;  // within the block
};

// Returns the row's weights from 32 * `run` on. `type` must be quantized.
NIGHTBENCH_ON_DEVICE_TOO inline Run read_run(WeightType type, const void* row, size_t run) {
  return RunReader(type, row, run).read();
}

}  // namespace nightbench
