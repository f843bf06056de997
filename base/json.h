#pragma once

// JSON at the edges. This header is slow to compile: include it from source files only.
//
// A struct takes part by listing its fields once, for reading and writing alike: see base/fields.h.
// The list is the same for every value. An empty optional or id is written as null. Reading passes over keys
// that it does not know, and leaves a field alone when its key is missing, so a later version can add fields.

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/id.h"
#include "base/names.h"
#include "base/value.h"

namespace nightbench {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 64;

// Throws an input error for malformed text, or nesting past kMaxJsonDepth.
Json parse_json(std::string_view text);

// The form that is hashed and stored: keys sorted bytewise, no spaces, the shortest digits that give each
// number back, and only the escapes that JSON demands. It must never change, since ids depend on it.
std::string canonical_json(const Json& json);

// Valid JSON may hold DEL and the C1 controls raw, and a terminal would obey those. This escapes them.
std::string terminal_safe_json(const std::string& json);

void decode(const Json& json, Value& value);

namespace json_detail {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

void expect(bool holds, const char* kind, const Json& found);

// A struct's field, and how to write it.
struct Member {
  std::string_view key;
  const void* value;
  void (*write)(std::string& out, const void* value);
};

void write_text(std::string& out, std::string_view text);
void write_number(std::string& out, double number);
void write_value(std::string& out, const Value& value);
// Returns the indexes of `members`, sorted by key.
std::vector<size_t> key_order(std::span<const Member> members);
void write_object(std::string& out, std::span<const Member> members, std::span<const size_t> order);

// Appends the value as canonical JSON, without building a Json tree.
template <class T>
void write(std::string& out, const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    out += fmt::format_int(value).c_str();
  } else if constexpr (std::is_floating_point_v<T>) {
    write_number(out, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    write_text(out, value);
  } else if constexpr (std::is_same_v<T, Value>) {
    write_value(out, value);
  } else if constexpr (Named<T>) {
    write_text(out, names_of(value).at(static_cast<size_t>(value)));
  } else if constexpr (is_a<T, Id>) {
    value.empty() ? void(out += "null") : write_text(out, value.text);
  } else if constexpr (is_a<T, std::optional>) {
    value ? write(out, *value) : void(out += "null");
  } else if constexpr (is_a<T, std::vector> || is_a<T, std::set>) {
    out += '[';
    for (bool first = true; const typename T::value_type& item : value) {
      if (!std::exchange(first, false)) out += ',';
      write(out, item);
    }
    out += ']';
  } else if constexpr (is_a<T, std::map>) {
    static_assert(std::is_same_v<typename T::key_compare, std::less<std::string>> ||
                  std::is_same_v<typename T::key_compare, std::less<>>);
    out += '{';
    for (bool first = true; const auto& [key, item] : value) {
      if (!std::exchange(first, false)) out += ',';
      write_text(out, key);
      write(out += ':', item);
    }
    out += '}';
  } else {
    std::vector<Member> members;
    members.reserve(16);
    T::fields(value, [&]<class Field>(const char* key, Field& field) {
      members.push_back({key, &field, [](std::string& text, const void* erased) {
                           write(text, *static_cast<const Field*>(erased));
                         }});
    });
    static const std::vector<size_t> order = key_order(members);
    write_object(out, members, order);
  }
}

}  // namespace json_detail

template <class T>
T decoded(const Json& json);

template <class T>
void decode(const Json& json, T& value) {
  using json_detail::expect;
  using json_detail::is_a;
  if constexpr (std::is_same_v<T, bool>) {
    expect(json.is_boolean(), "true or false", json);
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    const bool fits = json.is_number_unsigned()
                          ? std::in_range<T>(json.get<uint64_t>())
                          : json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
    expect(fits, "a whole number in range", json);
    value = json.get<T>();
  } else if constexpr (std::is_floating_point_v<T>) {
    expect(json.is_number(), "a number", json);
    value = json.get<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(json.is_string(), "text", json);
    value = json.get<std::string>();
  } else if constexpr (Named<T>) {
    value = parse_name<T>(decoded<std::string>(json));
  } else if constexpr (is_a<T, Id>) {
    value.text = json.is_null() ? "" : decoded<std::string>(json);
  } else if constexpr (is_a<T, std::optional>) {
    value = json.is_null() ? T() : T(decoded<typename T::value_type>(json));
  } else if constexpr (is_a<T, std::vector> || is_a<T, std::set>) {
    expect(json.is_array(), "a list", json);
    value.clear();
    for (const Json& item : json) value.insert(value.end(), decoded<typename T::value_type>(item));
  } else if constexpr (is_a<T, std::map>) {
    expect(json.is_object(), "an object", json);
    value.clear();
    for (auto item = json.begin(); item != json.end(); ++item) decode(item.value(), value[item.key()]);
  } else {
    expect(json.is_object(), "an object", json);
    T::fields(value, [&](const char* key, auto& field) {
      if (const auto item = json.find(key); item != json.end())
        with_context(key, [&] { decode(*item, field); });
    });
  }
}

template <class T>
T decoded(const Json& json) {
  T value{};
  decode(json, value);
  return value;
}

template <class T>
std::string to_json_text(const T& value) {
  std::string out;
  json_detail::write(out, value);
  return out;
}

template <class T>
Json encode(const T& value) {
  return parse_json(to_json_text(value));
}

template <class T>
T from_json_text(std::string_view text) {
  return decoded<T>(parse_json(text));
}

}  // namespace nightbench
