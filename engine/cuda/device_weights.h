#pragma once

#include <optional>
#include <vector>

#include "engine/cuda/runtime.h"
#include "engine/model/settings.h"
#include "engine/model/weight_files.h"

namespace nightbench::cuda {

// A model's matrices as packed rows (packed_rows.h), and its vectors as floats, on the GPU.
class DeviceWeights {
 public:
  DeviceWeights(const Model& model, Precision precision, Memory::Mode mode);
  void fill(const Gpu& gpu, const WeightFiles& files, const Settings& settings) const;
  double bytes() const { return memory_.bytes(); }

  // With no `weight`, these return an empty matrix and a null pointer.
  Matrix matrix(std::optional<WeightId> weight) const { return weight ? matrices_[*weight] : Matrix{}; }
  const float* vector(std::optional<WeightId> weight) const { return weight ? vectors_[*weight] : nullptr; }
  Term term(const Linear& linear) const { return {matrix(linear.matrix), vector(linear.bias)}; }

 private:
  const Model& model_;
  Memory memory_;
  std::vector<Matrix> matrices_;  // [weight]
  std::vector<float*> vectors_;
};

}  // namespace nightbench::cuda
