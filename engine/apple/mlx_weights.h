#pragma once

#include <mlx/mlx.h>

#include <map>

#include "engine/apple/mlx_layout.h"
#include "engine/model/weight_files.h"

namespace nightbench::apple {

namespace mx = mlx::core;

// The type of activations and the cache, and of the matrices unless they are quantized.
mx::Dtype dtype_of(Precision precision);

// A model's weights as MLX arrays. Quantized weights have the same levels as in every other back end, in
// MLX's affine form or as its MXFP4.
class MlxWeights {
 public:
  MlxWeights(const Model& model, const WeightFiles& files, const Settings& settings);
  static double bytes_needed(const Model& model, Precision precision);

  // In the activations' type, and in fp32. Each is [rows], or [experts, 1, rows], or [rows, columns].
  std::optional<mx::array> vector(std::optional<WeightId> weight) const;
  const mx::array& floats(WeightId weight) const { return vectors_.at(weight).second; }
  // Gathers the matrix rows whose indices are in `numbers`, as [..., columns].
  mx::array rows(WeightId weight, const mx::array& numbers) const;
  // in * matrix^T.
  mx::array multiply(const mx::array& in, WeightId weight) const;
  // `in` is [routes, 1, columns], or has one row for all routes. `experts` is [routes], and may be in order.
  mx::array multiply(const mx::array& in, WeightId weight, const mx::array& experts, bool are_sorted) const;

 private:
  struct Matrix {
    MlxLayout layout;
    mx::array values;
    std::optional<mx::array> scales{}, offsets{};
  };
  Matrix load(const WeightFiles& files, const Settings& settings, WeightId id) const;
  mx::array as_input_of(const Matrix& matrix, const mx::array& in) const;

  const Model& model_;
  Precision precision_;
  std::map<WeightId, Matrix> matrices_;
  std::map<WeightId, std::pair<mx::array, mx::array>> vectors_;
};

// The slice [begin, end) of `whole` along one axis.
mx::array range_of(const mx::array& whole, int axis, size_t begin, size_t end);
// Pads the last axis of `values` with zeros, up to `size`.
mx::array padded_to(const mx::array& values, size_t size);

}  // namespace nightbench::apple
