#include "checkpoints/model_reference.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace nightbench {
namespace {

bool is_hub_path(std::string_view path, size_t most_parts) {
  const auto allowed = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.');
  };
  const std::vector<std::string> parts = split(path, '/');
  return parts.size() <= most_parts && std::ranges::all_of(parts, [&](const std::string& part) {
           return !part.empty() && part.size() <= 96 && part[0] != '.' && std::ranges::all_of(part, allowed);
         });
}

}  // namespace

ModelReference ModelReference::parse(std::string_view model) {
  if (model.starts_with("random:")) return {Kind::random, std::string(model.substr(7))};
  if (!model.starts_with("hf:")) return {Kind::path, std::string(model)};
  const size_t at = model.find('@');
  ModelReference reference{Kind::hub, std::string(model.substr(0, at).substr(3))};
  if (at != std::string_view::npos) reference.revision = model.substr(at + 1);
  if (!is_hub_path(reference.name, 2) || !is_hub_path(reference.revision, 8)) {
    throw input_error("expected hf:ORG/NAME or hf:ORG/NAME@REVISION, not '{}'", shorten(model, 100));
  }
  return reference;
}

}  // namespace nightbench
