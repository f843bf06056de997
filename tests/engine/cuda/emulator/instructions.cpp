// Tensor-core instructions and asynchronous copies, with each lane's elements where the PTX manual has them.

#include <cuda_runtime.h>

#include <array>
#include <cstring>
#include <vector>

#include "engine/model/half.h"
#include "tests/engine/cuda/emulator/emulator.h"

namespace nightbench::ptx {
namespace {

using emulator::fail;
using emulator::state;

size_t own_lane() { return threadIdx.x % 32; }
void meet(int line = __builtin_LINE()) { emulator::meet_warp(~0U, 0, 0, __FILE__, line); }

void require_sm80() {
  if (!has_sm80()) fail("an instruction needs sm_80");
}

void require_shared(const void* chunk) {
  if (!emulator::is_shared_chunk(chunk)) fail("an instruction's address is no chunk of shared memory");
}

float widened(Half value) { return widen(value); }
float widened(BFloat16 value) { return widen(value); }
int widened(int8_t value) { return value; }

// Every shape has one rule. With g = lane / 4, t = lane % 4 and E elements in a register, a lane's register r
//   of A is in row g + 8 (r % 2), from column E (t + 4 (r / 2)) on,
//   of B is in column g, from row E (t + 4 r) on,
//   of C is in row g + 8 (r / 2), and column 2 t + r % 2.
template <class Element, class Sum, size_t OfA, size_t OfB, size_t OfC>
void mma(Sum (&c)[OfC], const std::array<unsigned, OfA>& a, const std::array<unsigned, OfB>& b,
         size_t& count) {
  constexpr size_t kEach = 4 / sizeof(Element);
  using Line = std::array<Sum, 4 * kEach * OfB>;
  struct Operands {
    std::array<Line, 4 * OfC> rows;
    std::array<Line, 8> columns;
  };
  static std::array<Operands, 2> turns;
  Operands& operands = turns[emulator::warp_turn()];
  const size_t g = own_lane() / 4;
  const size_t t = own_lane() % 4;
  const auto put = [&](Line& line, size_t word, unsigned bits) {
    const auto elements = std::bit_cast<std::array<Element, kEach>>(bits);
    for (size_t i = 0; i < kEach; ++i) line[kEach * word + i] = widened(elements[i]);
  };
  for (size_t r = 0; r < OfA; ++r) put(operands.rows[g + 8 * (r % 2)], t + 4 * (r / 2), a[r]);
  for (size_t r = 0; r < OfB; ++r) put(operands.columns[g], t + 4 * r, b[r]);
  if (own_lane() == 0) ++count;
  // The line tells the shapes and types apart.
  meet(static_cast<int>(1000 * OfA + 100 * OfB + sizeof(Element)));
  for (size_t r = 0; r < OfC; ++r) {
    const Line& row = operands.rows[g + 8 * (r / 2)];
    const Line& column = operands.columns[2 * t + r % 2];
    std::array<Sum, 4> sums{};
    for (size_t k = 0; k < row.size(); k += 4) {
      for (size_t i = 0; i < 4; ++i) sums[i] += row[k + i] * column[k + i];
    }
    c[r] += sums[0] + sums[1] + sums[2] + sums[3];
  }
}

// Lanes 8 m to 8 m + 7 give the rows of matrix m. Each reads its row before the lanes meet, since the
// instruction does not order the warp's earlier writes.
const std::array<std::array<uint16_t, 8>, 32>& gather_rows(const uint4* row) {
  static std::array<std::array<std::array<uint16_t, 8>, 32>, 2> turns;
  auto& rows = turns[emulator::warp_turn()];
  require_shared(row);
  if (state.fault.empty()) std::memcpy(rows[own_lane()].data(), row, sizeof *row);
  meet();
  return rows;
}

std::array<std::vector<std::pair<uint4*, uint4>>, 1024> copies_on_the_way;  // [thread]

}  // namespace

bool has_sm80() { return state.major >= 8; }

void mma_m16n8k8_f16(float (&c)[4], unsigned a0, unsigned a1, unsigned b) {
  mma<Half>(c, std::array{a0, a1}, std::array{b}, state.float_mmas);
}

void mma_m8n8k16_s8(int& c0, int& c1, unsigned a, unsigned b) {
  int c[2] = {c0, c1};
  mma<int8_t>(c, std::array{a}, std::array{b}, state.integer_mmas);
  c0 = c[0];
  c1 = c[1];
}

void ldmatrix_x4(unsigned (&r)[4], const uint4* row) {
  const auto& rows = gather_rows(row);
  for (size_t m = 0; m < 4; ++m) std::memcpy(&r[m], &rows[8 * m + own_lane() / 4][own_lane() % 4 * 2], 4);
}

void ldmatrix_x4_trans(unsigned (&r)[4], const uint4* row) {
  const auto& rows = gather_rows(row);
  for (size_t m = 0; m < 4; ++m) {
    const size_t first = 8 * m + own_lane() % 4 * 2;
    r[m] = rows[first][own_lane() / 4] | unsigned{rows[first + 1][own_lane() / 4]} << 16;
  }
}

void mma_m16n8k16_f16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  require_sm80();
  mma<Half>(c, std::to_array(a), std::array{b0, b1}, state.float_mmas);
}

void mma_m16n8k16_bf16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  require_sm80();
  mma<BFloat16>(c, std::to_array(a), std::array{b0, b1}, state.float_mmas);
}

void mma_m16n8k16_s8(int (&c)[4], unsigned a0, unsigned a1, unsigned b) {
  require_sm80();
  mma<int8_t>(c, std::array{a0, a1}, std::array{b}, state.integer_mmas);
}

void mma_m16n8k32_s8(int (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  require_sm80();
  mma<int8_t>(c, std::to_array(a), std::array{b0, b1}, state.integer_mmas);
}

// From now until the wait the chunk may hold the old bytes or the new, so it holds NaN.
void cp_async(uint4* shared, const uint4* global, int bytes) {
  require_sm80();
  require_shared(shared);
  if (bytes != 0 && bytes != 16) fail("the emulator copies a whole chunk or nothing");
  if (!state.fault.empty()) return;
  copies_on_the_way[threadIdx.x].emplace_back(shared, bytes > 0 ? __ldg(global) : uint4{});
  std::memset(shared, 0xFF, sizeof *shared);
}

void cp_async_wait_all() {
  require_sm80();
  for (const auto& [shared, chunk] : copies_on_the_way[threadIdx.x]) *shared = chunk;
  copies_on_the_way[threadIdx.x].clear();
}

}  // namespace nightbench::ptx
