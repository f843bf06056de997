#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/job.h"

namespace nightbench {

// A `model` value, taken apart.
struct ModelReference {
  enum class Kind { path, hub, random };

  Kind kind = Kind::path;
  std::string name;  // a path, ORG/NAME, or a preset or folder
  std::string revision = "main";
  std::string gguf{};  // on the hub: a quantization such as Q4_K_M, or a file's path in the repository

  // Throws an input error for a hub name or revision that could leave the cache or change the URL.
  static ModelReference parse(std::string_view model);
  // The `model` value that names these very files on the hub, if they came from there.
  static std::optional<std::string> on_hub(const Checkpoint& checkpoint);
};

}  // namespace nightbench
