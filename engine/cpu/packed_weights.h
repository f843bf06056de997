#pragma once

#include <vector>

#include "engine/cpu/kernels.h"
#include "engine/cpu/memory.h"
#include "engine/cpu/thread_pool.h"
#include "engine/model/settings.h"
#include "engine/model/weight_files.h"

namespace nightbench {

// A model's matrices as panels (see kernels.h), in the order they are read, and its vectors as floats.
class PackedWeights {
 public:
  PackedWeights(const Model& model, const WeightFiles& files, Precision precision, ThreadPool& pool);
  static double bytes_needed(const Model& model, Precision precision);

  Panels matrix(WeightId weight, size_t expert = 0) const {
    return matrices_[weight].from(expert * panels(weight));
  }
  // Each expert's is padded with zeros to whole panels. Null for no weight.
  const float* vector(std::optional<WeightId> weight, size_t expert = 0) const {
    return weight ? &vectors_[*weight][expert * panels(*weight) * kPanelWidth] : nullptr;
  }
  // out += factor * one row of a matrix. Embeddings are read this way, so a tied matrix is held only once.
  void add_row(WeightId weight, size_t row, float factor, float* out) const;

 private:
  size_t panels(WeightId weight) const { return divide_up(model_.weights[weight].rows, kPanelWidth); }

  const Model& model_;
  Block memory_;
  std::vector<Panels> matrices_;  // [weight]
  std::vector<std::vector<float>> vectors_;
};

}  // namespace nightbench
