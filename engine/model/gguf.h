#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "engine/model/safetensors.h"

namespace nightbench {

// What one GGUF file, or one part of a split one, says of itself.
struct GgufFile {
  std::optional<std::string> architecture;
  std::optional<std::string> type;        // of the whole model, such as Q4_K_M
  std::map<std::string, Tensor> tensors;  // a shape has its slowest dimension first, as in safetensors
  // The other keys, but of the tokenizer's only the special tokens. A long text is cut short, and a long list
  // or one of texts is a text that says so.
  Json metadata = Json::object();
};

// The tensors' bytes point into `file`. Throws an input error if it is damaged, and an `unsupported` one for
// a version or a type of tensor that is not known here.
GgufFile parse_gguf(std::string_view file);

// A GGUF with all its parts mapped, and their tensors together.
struct MappedGguf : GgufFile {
  // Given any one of the parts. Throws as parse_gguf() does, with the name of the part.
  explicit MappedGguf(const Path& path);

  std::vector<std::unique_ptr<MappedFile>> files;
};

}  // namespace nightbench
