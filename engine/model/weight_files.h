#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/model/model.h"
#include "engine/model/safetensors.h"

namespace nightbench {

// A checkpoint's tensors, mapped and matched to a model, which must outlive this. Reading is thread-safe.
// A weight's rows are counted through all its experts.
class WeightFiles {
 public:
  // `path` is a folder of safetensors, or a GGUF. Throws, naming the file and tensor, if a tensor is missing,
  // misshapen or unknown to the model.
  WeightFiles(const Path& path, const Model& model);

  // Reads one row as floats. `out` must have room for the weight's columns.
  void read_row(WeightId weight, size_t row, std::span<float> out) const;
  // Writes one row of a matrix in `type`, which is the weight's own, or one that encode_row() takes.
  void read_row_as(WeightId weight, size_t row, WeightType type, std::byte* out) const;
  // All values of a weight that is no matrix.
  std::vector<float> read_vector(WeightId weight) const;
  void release_pages() const;  // see MappedFile::release_pages()

 private:
  // One expert's share of a part.
  struct Stored {
    const TensorPlace* place;
    WeightType type;
    const char* bytes;
    const char* exponents;
  };
  class Matcher;

  // Turns `row` into the tensor's own number for it.
  const Stored& locate(WeightId weight, size_t& row) const;

  const Model& model_;
  std::vector<std::unique_ptr<MappedFile>> files_;
  std::vector<std::vector<Stored>> stored_;  // [weight][expert, part]
};

// Throws an `unsupported` error for the weight_file_names() of a pickled model.
void check_are_safetensors(const std::vector<std::string>& weight_files);

}  // namespace nightbench
