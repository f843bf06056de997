#pragma once

#include <mlx/mlx.h>

#include <map>

#include "engine/model/settings.h"
#include "engine/model/weight_files.h"

namespace nightbench::apple {

namespace mx = mlx::core;

// The type of activations and the cache, and of the matrices unless they are quantized.
mx::Dtype dtype_of(Precision precision);

// A model's weights as MLX arrays. Quantized weights have the same values as in every other back end, in
// MLX's affine form. For experts and routes, see docs/engines.md#adaptive-compute.
class MlxWeights {
 public:
  MlxWeights(const Model& model, const WeightFiles& files, const Settings& settings);
  static double bytes_needed(const Model& model, Precision precision);

  std::optional<mx::array> vector(std::optional<WeightId> weight) const;
  // Gathers the matrix rows whose indices are in `numbers`, as [..., columns].
  mx::array rows(WeightId weight, const mx::array& numbers) const;
  // in * matrix^T. With `experts`, [sequences, routes], `in` is [sequences, routes, 1, columns], and a route
  // takes the weight `weight + expert`.
  mx::array multiply(mx::array in, WeightId weight, const std::optional<mx::array>& experts) const;

 private:
  struct Matrix {
    mx::array values;
    std::optional<mx::array> scales, offsets;
  };
  // Loads `count` consecutive weights, stacked if there are several.
  Matrix load(const WeightFiles& files, const Settings& settings, WeightId first, size_t count) const;

  const Model& model_;
  Precision precision_;
  int bits_;  // per weight, if quantized
  std::map<WeightId, Matrix> matrices_;
  std::map<WeightId, mx::array> vectors_;
};

// The slice [begin, end) of `whole` along one axis.
mx::array range_of(const mx::array& whole, int axis, size_t begin, size_t end);
// Pads the last axis of `values` with zeros, up to `size`.
mx::array padded_to(const mx::array& values, size_t size);

}  // namespace nightbench::apple
