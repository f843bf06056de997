// Times the CPU engine's matrix product alone, in fp32 on one thread. It answers a line of JSON,
// [rows, outputs, depth], with the operations a second.

#include <cstdio>
#include <iostream>

#include "base/clock.h"
#include "base/json.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/tasks.h"

namespace nightbench {
namespace {

Block filled(size_t floats) {
  Block block(floats * sizeof(float));
  std::fill_n(block.floats(), floats, 0.5F);
  return block;
}

double operations_a_second(size_t rows, size_t outputs, size_t depth) {
  constexpr Seconds kLongEnough = 0.1;
  if (rows > kBlockRows || outputs % kPanelWidth != 0) throw input_error("the engine makes no such product");
  // Rows are a line longer than their values, as the engine's buffers are.
  const size_t in_stride = depth + kPanelWidth;
  const size_t out_stride = outputs + kPanelWidth;
  const Block in = filled(rows * in_stride);
  const Block weights = filled(outputs * depth);
  const Block out = filled(rows * out_stride);
  const Product product{
      {in.floats(), in_stride},   {WeightType::f32, weights.bytes(), depth * kPanelWidth * sizeof(float)},
      {out.floats(), out_stride}, rows,
      outputs / kPanelWidth,      depth};
  size_t products = 0;
  const Seconds start = steady_now();
  for (; steady_now() < start + kLongEnough; ++products) cpu_kernels().multiply(product);
  return 2 * static_cast<double>(products * rows * outputs * depth) / (steady_now() - start);
}

}  // namespace
}  // namespace nightbench

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    const auto shape = nightbench::from_json_text<std::vector<size_t>>(line);
    std::cout << nightbench::operations_a_second(shape.at(0), shape.at(1), shape.at(2)) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
