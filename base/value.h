#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace nightbench {

// A parameter's value. A whole number is always held as an integer, so 1.0 and 1 are one value.
class Value {
 public:
  using List = std::vector<Value>;

  Value() = default;
  Value(bool flag) : data_(flag) {}
  Value(int number) : data_(int64_t{number}) {}
  Value(int64_t number) : data_(number) {}
  Value(double number);
  Value(const char* text) : data_(std::string(text)) {}
  Value(std::string text) : data_(std::move(text)) {}
  Value(List items) : data_(std::move(items)) {}

  bool is_bool() const { return std::holds_alternative<bool>(data_); }
  bool is_integer() const { return std::holds_alternative<int64_t>(data_); }
  bool is_number() const { return is_integer() || std::holds_alternative<double>(data_); }
  bool is_text() const { return std::holds_alternative<std::string>(data_); }
  bool is_list() const { return std::holds_alternative<List>(data_); }

  // Each throws an input error when the value is of another type.
  bool flag() const;
  int64_t integer() const;
  double number() const;
  const std::string& text() const;
  const List& list() const;

  // The value as a command-line argument: text as it is, anything else as JSON.
  std::string spelled() const;
  bool operator==(const Value& other) const;

 private:
  std::variant<bool, int64_t, double, std::string, List> data_;
};

using Params = std::map<std::string, Value, std::less<>>;

// These parse scalars by YAML 1.2's core schema, except infinity and NaN, which no parameter can hold.
std::optional<bool> parse_bool(std::string_view text);
std::optional<Value> parse_number(std::string_view text);
// The value that an unquoted scalar has when no type is known for it.
Value infer_scalar(std::string_view text);

// Orders numbers by size and text by bytes; values of different types by their type.
bool value_less(const Value& a, const Value& b);

// The parameter as spelled(), or an empty string if there is none of that name.
std::string spelled(const Params& params, std::string_view name);

}  // namespace nightbench
