#include "engine/apple/mlx_weights.h"

#include "engine/model/row_batches.h"

namespace nightbench::apple {
namespace {

constexpr int kGroup = kQuantBlock;

// For the host to fill, which shares its memory with the GPU.
mx::array allocated(const mx::Shape& shape, mx::Dtype type) {
  mx::array values = mx::contiguous(mx::zeros(shape, type));
  values.eval();
  return values;
}

// Within 0.32, MLX put a global scale before the last argument.
template <class Array>
Array gather_quantized(const Array& x, const Array& values, const Array& scales,
                       const std::optional<Array>& offsets, const Array& experts, const MlxLayout& layout,
                       bool are_sorted) {
  const auto gather = [&](auto... last) -> decltype(gather_qmm(x, values, scales, offsets, std::nullopt,
                                                               experts, true, kGroup, 0, "", last...)) {
    return gather_qmm(x, values, scales, offsets, std::nullopt, experts, true, kGroup, layout.bits,
                      layout.mode(), last...);
  };
  if constexpr (requires { gather(std::nullopt, true); }) {
    return gather(std::nullopt, are_sorted);
  } else {
    return gather(are_sorted);
  }
}

mx::Dtype dtype_of(FloatType type) {
  if (type == FloatType::f32) return mx::float32;
  return type == FloatType::bf16 ? mx::bfloat16 : mx::float16;
}

}  // namespace

mx::Dtype dtype_of(Precision precision) { return dtype_of(float_type_of(precision)); }

mx::array range_of(const mx::array& whole, int axis, size_t begin, size_t end) {
  mx::Shape starts(whole.ndim(), 0);
  mx::Shape stops = whole.shape();
  const size_t index = axis < 0 ? whole.ndim() + axis : axis;
  starts[index] = static_cast<int>(begin);
  stops[index] = static_cast<int>(end);
  return mx::slice(whole, starts, stops);
}

mx::array padded_to(const mx::array& values, size_t size) {
  const int missing = static_cast<int>(size) - values.shape(-1);
  if (missing == 0) return values;
  return mx::pad(values, {static_cast<int>(values.ndim()) - 1}, {0}, {missing}, mx::array(0, values.dtype()));
}

double MlxWeights::bytes_needed(const Model& model, Precision precision) {
  double bytes = 0;
  for (const Weight& weight : model.weights) {
    if (!weight.is_matrix) continue;
    const MlxLayout layout(weight, precision);
    bytes += static_cast<double>(weight.experts * weight.rows) *
             static_cast<double>(layout.bytes +
                                 (layout.is_mxfp4() ? 1 : 2) * layout.groups * layout.scale_bytes());
  }
  return bytes;
}

MlxWeights::MlxWeights(const Model& model, const WeightFiles& files, const Settings& settings)
    : model_(model), precision_(settings.precision) {
  for (WeightId id = 0; id < model.weights.size(); ++id) {
    const Weight& weight = model.weights[id];
    if (weight.is_matrix) {
      matrices_.emplace(id, load(files, settings, id));
      continue;
    }
    mx::Shape shape = {static_cast<int>(weight.rows)};
    if (weight.columns > 1) shape.push_back(static_cast<int>(weight.columns));
    if (weight.experts > 1) shape = {static_cast<int>(weight.experts), 1, shape[0]};
    const std::vector<float> values = files.read_vector(id);
    vectors_.emplace(id, std::pair(mx::array(values.begin(), shape, dtype_of(precision_)),
                                   mx::array(values.begin(), shape, mx::float32)));
  }
}

MlxWeights::Matrix MlxWeights::load(const WeightFiles& files, const Settings& settings, WeightId id) const {
  const Weight& weight = model_.weights[id];
  const MlxLayout layout(weight, precision_);
  const auto stack = [&](size_t columns, mx::Dtype type) {
    mx::Shape shape = {static_cast<int>(weight.rows), static_cast<int>(columns)};
    if (weight.experts > 1) shape.insert(shape.begin(), static_cast<int>(weight.experts));
    return allocated(shape, type);
  };
  const mx::Dtype type = layout.bits > 0 ? mx::uint32 : dtype_of(layout.floats);
  Matrix matrix{layout, stack(layout.bytes / type.size(), type)};
  if (layout.bits > 0)
    matrix.scales = stack(layout.groups, layout.is_mxfp4() ? mx::uint8 : dtype_of(layout.floats));
  if (layout.bits > 0 && !layout.is_mxfp4()) matrix.offsets = stack(layout.groups, dtype_of(layout.floats));
  const auto groups_of = [&](std::optional<mx::array>& array, size_t row) {
    return array ? array->data<std::byte>() + row * layout.groups * layout.scale_bytes() : nullptr;
  };
  const size_t rows = weight.experts * weight.rows;
  for (size_t first = 0; first < rows; first += rows_a_batch(weight)) {
    read_rows(model_, files, settings, id, first, std::min(rows_a_batch(weight), rows - first),
              [&](size_t row, std::span<const std::byte> bytes) {
                layout.pack(bytes, matrix.values.data<std::byte>() + row * layout.bytes,
                            groups_of(matrix.scales, row), groups_of(matrix.offsets, row));
              });
  }
  return matrix;
}

std::optional<mx::array> MlxWeights::vector(std::optional<WeightId> weight) const {
  return weight ? std::optional(vectors_.at(*weight).first) : std::nullopt;
}

mx::array MlxWeights::rows(WeightId weight, const mx::array& numbers) const {
  const Matrix& matrix = matrices_.at(weight);
  const MlxLayout& layout = matrix.layout;
  mx::array values = mx::take(matrix.values, numbers, 0);
  if (matrix.scales) {
    values =
        mx::dequantize(values, mx::take(*matrix.scales, numbers, 0),
                       matrix.offsets ? std::optional(mx::take(*matrix.offsets, numbers, 0)) : std::nullopt,
                       kGroup, layout.bits, layout.mode());
  }
  if (scales_half_runs(layout.type))
    values = mx::flatten(range_of(mx::unflatten(values, -1, {-1, kGroup}), -1, 0, kGroup / 2), -2, -1);
  return mx::astype(range_of(values, -1, 0, model_.weights[weight].columns), dtype_of(precision_));
}

mx::array MlxWeights::as_input_of(const Matrix& matrix, const mx::array& in) const {
  const MlxLayout& layout = matrix.layout;
  const mx::array typed = mx::astype(in, dtype_of(layout.floats));
  if (!scales_half_runs(layout.type)) return padded_to(typed, layout.columns);
  return mx::flatten(padded_to(mx::unflatten(typed, -1, {-1, kGroup / 2}), kGroup), -2, -1);
}

mx::array MlxWeights::multiply(const mx::array& in, WeightId weight) const {
  const Matrix& matrix = matrices_.at(weight);
  const mx::array x = as_input_of(matrix, in);
  return mx::astype(matrix.scales
                        ? mx::quantized_matmul(x, matrix.values, *matrix.scales, matrix.offsets, true, kGroup,
                                               matrix.layout.bits, matrix.layout.mode())
                        : mx::matmul(x, mx::swapaxes(matrix.values, -1, -2)),
                    dtype_of(precision_));
}

mx::array MlxWeights::multiply(const mx::array& in, WeightId weight, const mx::array& experts,
                               bool are_sorted) const {
  const Matrix& matrix = matrices_.at(weight);
  if (model_.weights[weight].experts == 1) return multiply(in, weight);
  const mx::array x = as_input_of(matrix, in);
  if (matrix.scales)
    return gather_quantized<mx::array>(x, matrix.values, *matrix.scales, matrix.offsets, experts,
                                       matrix.layout, are_sorted);
  // MLX's CPU device gathers only fp32.
  const mx::Dtype type = mx::default_device() == mx::Device::cpu ? mx::float32 : x.dtype();
  return mx::astype(mx::gather_mm(mx::astype(x, type), mx::swapaxes(matrix.values, -1, -2), std::nullopt,
                                  experts, are_sorted),
                    dtype_of(precision_));
}

}  // namespace nightbench::apple
