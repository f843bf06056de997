#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/model/model.h"
#include "engine/model/safetensors.h"

namespace nightbench {

// A checkpoint's tensors, mapped and matched to a model, which must outlive this. Reading is thread-safe.
class WeightFiles {
 public:
  // Throws, naming the file and tensor, if a tensor is missing, misshapen or unknown to the model.
  WeightFiles(const Path& folder, const Model& model);

  // Reads one row as floats. `out` must have room for the weight's columns.
  void read_row(WeightId weight, size_t row, std::span<float> out) const;
  std::vector<float> read_vector(WeightId weight) const;
  void release_pages() const;  // see MappedFile::release_pages()

 private:
  struct Part {
    FloatType type;
    std::string_view bytes;
    size_t rows;
  };

  const Model& model_;
  std::vector<std::unique_ptr<MappedFile>> files_;
  std::vector<std::vector<Part>> parts_;  // [weight]
};

// Throws an `unsupported` error for the weight_file_names() of a pickled model.
void check_are_safetensors(const std::vector<std::string>& weight_files);

}  // namespace nightbench
