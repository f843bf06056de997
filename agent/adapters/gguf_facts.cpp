#include "agent/adapters/gguf_facts.h"

#include <functional>
#include <numeric>

#include "core/gguf_names.h"
#include "engine/model/gguf.h"

namespace nightbench {

void describe_gguf(const Path& file, Result& result) try {
  GgufFile first;
  size_t parameters = 0;
  for (const std::string& part : gguf_parts(file)) {
    const MappedFile mapped_file(part);
    const GgufFile gguf = parse_gguf(mapped_file.bytes());
    if (!first.architecture) first = {gguf.architecture, gguf.type};
    for (const auto& [name, tensor] : gguf.tensors)
      parameters += std::accumulate(tensor.shape.begin(), tensor.shape.end(), size_t{1}, std::multiplies());
  }
  result.model = {.architecture = first.architecture, .parameters = static_cast<int64_t>(parameters)};
  set_gguf_type(result.types, first.type.value_or(""));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): see the header
}

}  // namespace nightbench
