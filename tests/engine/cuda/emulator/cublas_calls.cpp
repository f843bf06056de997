#include <cublas_v2.h>

#include <bit>
#include <vector>

#include "engine/model/half.h"
#include "tests/engine/cuda/emulator/emulator.h"

struct cublasContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace nightbench::emulator {
namespace {

// Column-major, as it is stored.
struct Operand {
  const void* data;
  cudaDataType type;
  size_t rows, columns, leading;

  size_t size() const { return type == CUDA_R_32F ? 4 : 2; }
  // Tensor cores need the alignment, and cuBLAS would do without them in silence.
  bool is_sound() const {
    return rows > 0 && columns > 0 && leading >= rows && reinterpret_cast<uintptr_t>(data) % 16 == 0 &&
           leading * size() % 16 == 0 && is_on_device(data, ((columns - 1) * leading + rows) * size());
  }

  // Each of its rows, or columns, as a run of floats.
  std::vector<float> runs(bool by_columns, bool as_tf32) const {
    std::vector<float> values(rows * columns);
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = 0; row < rows; ++row) {
        const size_t at = column * leading + row;
        const float value = type == CUDA_R_32F   ? static_cast<const float*>(data)[at]
                            : type == CUDA_R_16F ? widen(static_cast<const Half*>(data)[at])
                                                 : widen(static_cast<const BFloat16*>(data)[at]);
        values[by_columns ? column * rows + row : row * columns + column] =
            as_tf32 ? std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~0x1FFFU) : value;
      }
    }
    return values;
  }
};

Operand operand(const void* data, cudaDataType type, int rows, int columns, int leading, bool transposed) {
  return {data, type, static_cast<size_t>(transposed ? columns : rows),
          static_cast<size_t>(transposed ? rows : columns), static_cast<size_t>(leading)};
}

cublasStatus_t refuse_product(const char* why) {
  fail(why);
  return CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace
}  // namespace nightbench::emulator

using namespace nightbench::emulator;

// NOLINTBEGIN(readability-identifier-naming)
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return state.fault.c_str(); }

cublasStatus_t cublasGetProperty(libraryPropertyType /*type*/, int* value) {
  *value = 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream, false};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  handle->has_workspace = is_on_device(workspace, bytes) && reinterpret_cast<uintptr_t>(workspace) % 256 == 0;
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : refuse_product("the workspace is misplaced");
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void* alpha,
                            const void* a_data, cudaDataType a_type, int a_leading, const void* b_data,
                            cudaDataType b_type, int b_leading, const void* beta, void* c_data,
                            cudaDataType c_type, int c_leading, cublasComputeType_t sums,
                            cublasGemmAlgo_t /*algorithm*/) {
  const bool a_transposed = (a_operation != CUBLAS_OP_N) != state.swaps_transposes;
  const bool b_transposed = b_operation != CUBLAS_OP_N;
  const Operand a = operand(a_data, a_type, m, k, a_leading, a_transposed);
  const Operand b = operand(b_data, b_type, k, n, b_leading, b_transposed);
  const Operand c = operand(c_data, c_type, m, n, c_leading, false);
  if (!a.is_sound() || !b.is_sound() || !c.is_sound())
    return refuse_product(
        "a matrix is misaligned, outside its allocation, or has too small a leading dimension");
  if (a_type != b_type || c_type != CUDA_R_32F ||
      (sums != CUBLAS_COMPUTE_32F && sums != CUBLAS_COMPUTE_32F_PEDANTIC))
    return refuse_product("the emulator has no product of these types");
  if (is_capturing() && !handle->has_workspace)
    return refuse_product("cuBLAS would allocate during a capture");
  const bool as_tf32 = a_type == CUDA_R_32F && sums != CUBLAS_COMPUTE_32F_PEDANTIC;
  const float factor = *static_cast<const float*>(alpha);
  const float kept = *static_cast<const float*>(beta);
  ++state.products;
  const cudaError_t error = enqueue(handle->stream, [=] {
    const std::vector<float> left = a.runs(a_transposed, as_tf32);
    const std::vector<float> right = b.runs(!b_transposed, as_tf32);
    const auto depth = static_cast<size_t>(k);
    for (size_t column = 0; column < c.columns; ++column) {
      for (size_t row = 0; row < c.rows; ++row) {
        float sum = 0;
        for (size_t i = 0; i < depth; ++i) sum += left[row * depth + i] * right[column * depth + i];
        float& out = static_cast<float*>(c_data)[column * c.leading + row];
        out = factor * sum + (kept == 0 ? 0 : kept * out);
      }
    }
  });
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
// NOLINTEND(readability-identifier-naming)
