#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/parameters.h"

namespace nightbench {

// The names of a GGUF's parts, and of its quantization.

// Whether a `model` value names a GGUF: a path or a hub file that ends in .gguf, or hf:ORG/NAME:Q4_K_M.
bool names_gguf(std::string_view model);

// Given any part of a split GGUF, such as m-00002-of-00003.gguf, returns all of them in order, each with the
// same folder. Any other name is returned alone.
std::vector<std::string> gguf_parts(const std::string& name);

// A mix of tensor types, as llama-quantize makes it.
struct GgufType {
  uint32_t number;                 // the file's general.file_type
  std::string_view name;           // as people name it: Q4_K_M
  std::string_view description{};  // as llama.cpp prints it, if that differs: Q4_K - Medium
};

const std::vector<GgufType>& gguf_types();

// "Q4_K_M" from llama.cpp's "llama 1B Q4_K - Medium", or from its last words alone. Empty if it has no type.
std::string gguf_type_in(std::string_view description);

// Nothing for a width that `precision` has no value for, as with Q5_K_M.
std::optional<Precision> precision_of_gguf_type(std::string_view type);

}  // namespace nightbench
