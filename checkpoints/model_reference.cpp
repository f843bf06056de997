#include "checkpoints/model_reference.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "core/gguf_names.h"

namespace nightbench {
namespace {

bool is_hub_path(std::string_view path, size_t most_parts) {
  const auto allowed = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '+');
  };
  const std::vector<std::string> parts = split(path, '/');
  return parts.size() <= most_parts && std::ranges::all_of(parts, [&](const std::string& part) {
           return !part.empty() && part.size() <= 200 && part[0] != '.' && std::ranges::all_of(part, allowed);
         });
}

}  // namespace

ModelReference ModelReference::parse(std::string_view model) {
  if (model.starts_with("random:")) return {Kind::random, std::string(model.substr(7))};
  if (!model.starts_with("hf:")) return {Kind::path, std::string(model)};
  ModelReference reference{Kind::hub, std::string(model.substr(3))};
  std::string& name = reference.name;
  if (const size_t at = name.find('@'); at != std::string::npos) {
    const size_t end = std::min(name.find(':', at), name.size());  // the quantization may come last too
    reference.revision = name.substr(at + 1, end - at - 1);
    name.erase(at, end - at);
  }
  const size_t colon = name.find(':');
  const size_t end =
      colon == std::string::npos && names_gguf(model) ? name.find('/', name.find('/') + 1) : colon;
  if (end != std::string::npos) {
    reference.gguf = name.substr(end + 1);
    name.erase(end);
  }
  if (!is_hub_path(name, 2) || !is_hub_path(reference.revision, 8) ||
      (names_gguf(model) && !is_hub_path(reference.gguf, 8))) {
    throw input_error(
        "expected hf:ORG/NAME, hf:ORG/NAME:QUANTIZATION or hf:ORG/NAME/FILE.gguf, and perhaps @REVISION, not "
        "'{}'",
        shorten(model, 100));
  }
  return reference;
}

std::optional<std::string> ModelReference::on_hub(const Checkpoint& checkpoint) {
  if (!checkpoint.repository || !checkpoint.revision) return std::nullopt;
  return fmt::format("hf:{}{}@{}", *checkpoint.repository,
                     checkpoint.hub_file ? ":" + *checkpoint.hub_file : "", *checkpoint.revision);
}

}  // namespace nightbench
