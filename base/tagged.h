#pragma once

// Encodes a variant of structs as a JSON object, whose key `tag` holds the `kName` of the struct.

#include <string>
#include <variant>

#include "base/json.h"

namespace nightbench {

template <class... Kinds>
Json encode_tagged(const std::variant<Kinds...>& value, const char* tag) {
  return std::visit(
      [&](const auto& kind) {
        Json json = encode(kind);
        json[tag] = std::string(kind.kName);
        return json;
      },
      value);
}

template <class... Kinds>
void decode_tagged(const Json& json, const char* tag, std::variant<Kinds...>& value) {
  if (!json.is_object() || !json.contains(tag))
    throw input_error("expected an object with the key \"{}\"", tag);
  const auto name = decoded<std::string>(json.at(tag));
  const bool known = ((name == Kinds::kName && (value = decoded<Kinds>(json), true)) || ...);
  if (!known) {
    throw input_error("unknown {} '{}'{}", tag, shorten(name, 60),
                      suggestion_or_list(name, {std::string(Kinds::kName)...}));
  }
}

}  // namespace nightbench
