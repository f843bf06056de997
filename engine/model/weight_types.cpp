#include "engine/model/weight_types.h"

#include <algorithm>

namespace nightbench {

void dequantize(WeightType type, const void* row, std::span<float> out) {
  if (!is_quantized(type)) {
    with_float_type(float_type_of(type), [&]<class T>(T value) {
      for (size_t i = 0; i < out.size(); ++i) {
        std::memcpy(&value, static_cast<const char*>(row) + i * sizeof value, sizeof value);
        out[i] = widen(value);
      }
    });
    return;
  }
  for (size_t first = 0; first < out.size(); first += 32) {
    const Run run = read_run(type, row, first / 32);
    for (size_t i = 0; i < std::min<size_t>(32, out.size() - first); ++i)
      out[first + i] = run.weight(static_cast<int>(i));
  }
}

}  // namespace nightbench
