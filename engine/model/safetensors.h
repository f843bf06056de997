#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace nightbench {

struct Tensor {
  std::string dtype;  // as the file spells it
  std::vector<size_t> shape;
  std::string_view bytes;  // not aligned
};

// Returns a file's tensors, whose bytes point into `file`. Throws an input error that names any bad tensor.
std::map<std::string, Tensor> parse_safetensors(std::string_view file);

// A file mapped read-only.
class MappedFile : Immovable {
 public:
  explicit MappedFile(const Path& path);
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }
  // Stops counting the pages read so far as this process's memory. They can still be read.
  void release_pages() const;

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace nightbench
