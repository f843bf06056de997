#include "engine/cuda/device_weights.h"

#include "engine/cuda/packed_rows.h"
#include "engine/model/row_batches.h"

namespace nightbench::cuda {

DeviceWeights::DeviceWeights(const Model& model, Precision precision, Memory::Mode mode)
    : model_(model), memory_(mode), matrices_(model.weights.size()), vectors_(model.weights.size()) {
  for (WeightId id = 0; id < model.weights.size(); ++id) {
    const Weight& weight = model.weights[id];
    if (!weight.is_matrix) {
      vectors_[id] = memory_.take<float>({weight.experts, weight.rows, weight.columns});
      continue;
    }
    const RowLayout layout(weight, precision);
    matrices_[id] = {memory_.take<char>({weight.experts, weight.rows, layout.bytes}),
                     memory_.take<uint16_t>({weight.experts, weight.rows, layout.scales}),
                     static_cast<int>(weight.rows),
                     static_cast<int>(layout.columns),
                     static_cast<int>(layout.bytes),
                     layout.format,
                     layout.type};
  }
}

void DeviceWeights::fill(const Gpu& gpu, const WeightFiles& files, const Settings& settings) const {
  std::vector<std::byte> values;
  std::vector<Half> scales;
  for (WeightId id = 0; id < model_.weights.size(); ++id) {
    const Weight& weight = model_.weights[id];
    if (!weight.is_matrix) {
      const std::vector<float> floats = files.read_vector(id);
      gpu.upload(vectors_[id], std::as_bytes(std::span(floats)));
      continue;
    }
    const RowLayout layout(weight, settings.precision);
    const size_t rows = weight.experts * weight.rows;
    for (size_t first = 0; first < rows; first += rows_a_batch(weight)) {
      const size_t count = std::min(rows_a_batch(weight), rows - first);
      values.resize(count * layout.bytes);
      scales.resize(count * layout.scales);
      read_rows(model_, files, settings, id, first, count, [&](size_t row, std::span<const std::byte> bytes) {
        layout.pack(bytes, &values[(row - first) * layout.bytes],
                    scales.data() + (row - first) * layout.scales);
      });
      gpu.upload(matrices_[id].values + first * layout.bytes, values);
      gpu.upload(matrices_[id].scales + first * layout.scales, std::as_bytes(std::span(scales)));
    }
  }
}

}  // namespace nightbench::cuda
