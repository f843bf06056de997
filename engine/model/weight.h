#pragma once

// A weight of a model, and where a checkpoint keeps it.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "engine/model/weight_types.h"

namespace nightbench {

// Which of a tensor's rows are a weight's: `run` neighbours out of every `stride`, from `first` on.
struct RowChoice {
  size_t first = 0;
  size_t run = 1;
  size_t stride = 1;
  // Set to a head's size if each head's two halves are stored with their rows alternating.
  size_t interleaved_head = 0;

  size_t stored(size_t row) const {
    if (interleaved_head > 0) {
      const size_t half = interleaved_head / 2;
      const size_t within = row % interleaved_head;
      row += within % half * 2 + within / half - within;
    }
    return first + row / run * stride + row % run;
  }
};

// A tensor that may hold some rows of a weight. Experts are either its slowest dimension, or a tensor each.
struct TensorPlace {
  std::string tensor;  // "{}" stands for an expert's number
  std::vector<size_t> shape;
  size_t all_rows = 0;  // that it has for one expert
  RowChoice rows{};
  bool is_transposed = false;  // it is [columns, rows]
  // Set for MXFP4 in safetensors, where `tensor` has the codes and this one their exponents.
  std::string exponents{};

  bool is_of_one_expert() const { return tensor.find("{}") != std::string::npos; }
  std::string tensor_of(size_t expert) const {
    return is_of_one_expert() ? std::string(tensor).replace(tensor.find("{}"), 2, std::to_string(expert))
                              : tensor;
  }
};

struct WeightPart {
  size_t rows = 0;
  std::vector<TensorPlace> places;  // the first that a checkpoint has counts. Seeded weights take the first
};

// [experts, rows, columns]. Its parts are stacked, which is how q, k and v become one matrix product.
struct Weight {
  bool is_matrix = false;           // with one row for each output. Any other weight is held in fp32
  std::vector<WeightPart> parts{};  // with none, every stored value counts as 0
  size_t rows = 0;
  size_t columns = 1;
  size_t experts = 1;
  std::optional<WeightType> type{};  // of a matrix that `precision` does not decide

  // For a weight that is no matrix, each value is factor * stored + addend, or factor * exp(stored).
  float factor = 1;
  float addend = 0;
  bool is_logarithm = false;

  // Seeded values are stored evenly within centre +- spread.
  float centre = 0;
  float spread = 0;

  size_t parameters() const { return parts.empty() ? 0 : experts * rows * columns; }
};

}  // namespace nightbench
