#pragma once

// An enum gets its public spellings from a `names_of` overload beside it, in enumerator order.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace nightbench {

template <class... Names>
constexpr auto spellings(Names... names) {
  return std::array<std::string_view, sizeof...(Names)>{names...};
}

template <class Enum>
concept Named = requires(Enum value) { names_of(value); };

template <Named Enum>
std::string name_of(Enum value) {
  return std::string(names_of(value).at(static_cast<size_t>(value)));
}

template <Named Enum>
std::vector<std::string> all_names() {
  const auto names = names_of(Enum{});
  return {names.begin(), names.end()};
}

template <Named Enum>
std::optional<Enum> find_name(std::string_view name) {
  const auto names = names_of(Enum{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <Named Enum>
Enum parse_name(std::string_view name) {
  if (const auto value = find_name<Enum>(name)) return *value;
  throw input_error("unknown value '{}'{}", shorten(name, 80), suggestion_or_list(name, all_names<Enum>()));
}

}  // namespace nightbench
