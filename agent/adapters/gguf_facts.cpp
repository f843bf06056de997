#include "agent/adapters/gguf_facts.h"

#include <functional>
#include <numeric>

#include "engine/model/gguf.h"

namespace nightbench {

void describe_gguf(const Path& file, Result& result) try {
  const MappedGguf gguf(file);
  size_t parameters = 0;
  for (const auto& [name, tensor] : gguf.tensors)
    parameters += std::accumulate(tensor.shape.begin(), tensor.shape.end(), size_t{1}, std::multiplies());
  result.model = {.architecture = gguf.architecture, .parameters = static_cast<int64_t>(parameters)};
  set_gguf_type(result.types, gguf.type.value_or(""));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): see the header
}

}  // namespace nightbench
