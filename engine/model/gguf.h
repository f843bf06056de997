#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/model/safetensors.h"

namespace nightbench {

// What one GGUF file, or one part of a split one, says of itself.
struct GgufFile {
  std::optional<std::string> architecture;
  std::optional<std::string> type;        // of the whole model, such as Q4_K_M
  std::map<std::string, Tensor> tensors;  // a shape has its slowest dimension first, as in safetensors
};

// The tensors' bytes point into `file`. Throws an input error if it is damaged, and an `unsupported` one for
// a version or a type of tensor that is not known here.
GgufFile parse_gguf(std::string_view file);

}  // namespace nightbench
