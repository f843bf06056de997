#pragma once

// An enum gets its public spellings from a `names_of` overload beside it, in enumerator order.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/fields.h"
#include "base/text.h"

namespace nightbench {

template <class... Names>
constexpr auto spellings(Names... names) {
  return std::array<std::string_view, sizeof...(Names)>{names...};
}

// "a, b" as {"a", "b"}.
template <size_t kCount>
constexpr auto spellings_in(std::string_view list) {
  std::array<std::string_view, kCount> names;
  for (std::string_view& name : names) {
    name = list.substr(0, list.find(','));
    list.remove_prefix(std::min(list.size(), name.size() + 2));
  }
  return names;
}

// Declares an `enum class` whose public spellings are its enumerators' names.
#define NIGHTBENCH_ENUM(Name, ...)                                                                 \
  enum class Name { __VA_ARGS__ };                                                                 \
  constexpr auto names_of(Name /*unused*/) {                                                       \
    constexpr auto kNames = spellings_in<std::ranges::count(#__VA_ARGS__, ',') + 1>(#__VA_ARGS__); \
    return kNames;                                                                                 \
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
