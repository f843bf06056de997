#pragma once

// Reads JSON straight into a struct, where base/json.h builds a tree first. That takes a third of the time,
// which matters for what a coordinator reads thousands of times a second. It gives the same value as
// from_json_text(), or else gives up and leaves the text to that, which also words the errors. Only this
// folder's sources include it, since only they may include simdjson.

#include <simdjson.h>

#include <algorithm>

#include "base/json.h"

namespace nightbench {

// The element is valid until this thread's next call. Nothing if the text is malformed, or large: the
// parser keeps its buffers, at several times the size of the largest text.
inline std::optional<simdjson::dom::element> parse_directly(std::string_view text) {
  constexpr size_t kLargest = size_t{128} << 10;
  thread_local simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (text.empty() || text.size() > kLargest ||
      (parser.capacity() == 0 && parser.allocate(kLargest, kMaxJsonDepth) != simdjson::SUCCESS) ||
      parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS)
    return std::nullopt;
  return root;
}

// Each returns false if it gives up, and may then have changed `value`, which must be as it was made.
template <class T>
bool read_directly(simdjson::dom::element json, T& value);

inline bool read_directly(simdjson::dom::element json, Value& value) {
  const auto read_as = [&](auto typed) {
    if (!read_directly(json, typed)) return false;
    value = std::move(typed);
    return true;
  };
  if (json.is_bool()) return read_as(false);
  if (json.is_int64() || json.is_uint64()) return read_as(int64_t{0});
  if (json.is_number()) return read_as(0.0);
  return json.is_string() ? read_as(std::string()) : read_as(Value::List());
}

namespace direct_json_detail {

// Keys must ascend, as they do in canonical JSON, so that none comes twice.
bool read_members(simdjson::dom::element json, const auto& read) {
  simdjson::dom::object members;
  if (json.get(members) != simdjson::SUCCESS) return false;
  std::optional<std::string_view> last;
  for (const simdjson::dom::key_value_pair member : members) {
    if ((last && *last >= member.key) || !read(member.key, member.value)) return false;
    last = member.key;
  }
  return true;
}

template <class T>
bool read_list(simdjson::dom::element json, T& list) {
  simdjson::dom::array items;
  if (json.get(items) != simdjson::SUCCESS) return false;
  list.clear();
  if constexpr (json_detail::is_a<T, std::vector>) list.reserve(items.size());
  for (const simdjson::dom::element item : items) {
    typename T::value_type read{};
    if (!read_directly(item, read)) return false;
    list.insert(list.end(), std::move(read));
  }
  return true;
}

template <class T>
bool read_struct(simdjson::dom::element json, T& value) {
  return read_members(json, [&](std::string_view key, simdjson::dom::element member) {
    bool is_read = true;
    T::fields(value, [&](std::string_view name, auto& field) {
      if (name == key) is_read = is_read && read_directly(member, field);
    });
    return is_read;
  });
}

}  // namespace direct_json_detail

template <class T>
bool read_directly(simdjson::dom::element json, T& value) {
  using json_detail::is_a;
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
    return json.get(value) == simdjson::SUCCESS;
  } else if constexpr (std::is_integral_v<T>) {
    int64_t number = 0;
    if (json.get(number) != simdjson::SUCCESS || !std::in_range<T>(number)) return false;
    value = static_cast<T>(number);
    return true;
  } else if constexpr (std::is_same_v<T, std::string>) {
    std::string_view text;
    if (json.get(text) != simdjson::SUCCESS) return false;
    value = text;
    return true;
  } else if constexpr (Named<T>) {
    std::string_view name;
    const auto named = json.get(name) == simdjson::SUCCESS ? find_name<T>(name) : std::nullopt;
    if (named) value = *named;
    return named.has_value();
  } else if constexpr (is_a<T, Id>) {
    value.text.clear();
    return json.is_null() || read_directly(json, value.text);
  } else if constexpr (is_a<T, std::optional>) {
    value.reset();
    return json.is_null() || read_directly(json, value.emplace(typename T::value_type{}));
  } else if constexpr (is_a<T, std::vector> || is_a<T, std::set>) {
    return direct_json_detail::read_list(json, value);
  } else if constexpr (is_a<T, std::map>) {
    value.clear();
    return direct_json_detail::read_members(json, [&](std::string_view key, simdjson::dom::element member) {
      return read_directly(member, value.try_emplace(value.end(), std::string(key))->second);
    });
  } else {
    return direct_json_detail::read_struct(json, value);
  }
}

}  // namespace nightbench
