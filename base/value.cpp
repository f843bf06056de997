#include "base/value.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace nightbench {
namespace {

std::optional<Value> parse_integer(std::string_view digits, int base) {
  int64_t number = 0;
  const char* first = &*digits.begin();
  const auto [end, error] = std::from_chars(first, first + digits.size(), number, base);
  if (error != std::errc{} || end != first + digits.size()) return std::nullopt;
  return number;
}

Error wrong_type(const Value& value, const char* expected) {
  return input_error("expected {}, not '{}'", expected, shorten(value.spelled(), 80));
}

}  // namespace

Value::Value(double number) : data_(number) {
  if (std::abs(number) < 0x1p63 && number == std::floor(number)) data_ = static_cast<int64_t>(number);
}

bool Value::flag() const {
  if (!is_bool()) throw wrong_type(*this, "true or false");
  return std::get<bool>(data_);
}

int64_t Value::integer() const {
  if (!is_integer()) throw wrong_type(*this, "a whole number");
  return std::get<int64_t>(data_);
}

double Value::number() const {
  if (!is_number()) throw wrong_type(*this, "a number");
  return is_integer() ? static_cast<double>(std::get<int64_t>(data_)) : std::get<double>(data_);
}

const std::string& Value::text() const {
  if (!is_text()) throw wrong_type(*this, "text");
  return std::get<std::string>(data_);
}

const Value::List& Value::list() const {
  if (!is_list()) throw wrong_type(*this, "a list");
  return std::get<List>(data_);
}

std::string Value::spelled() const { return is_text() ? std::get<std::string>(data_) : to_json_text(*this); }

bool Value::operator==(const Value& other) const { return data_ == other.data_; }

std::optional<bool> parse_bool(std::string_view text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  return std::nullopt;
}

std::optional<Value> parse_number(std::string_view text) {
  if (text.size() > 2 && text[2] != '-') {
    if (text.starts_with("0x")) return parse_integer(text.substr(2), 16);
    if (text.starts_with("0o")) return parse_integer(text.substr(2), 8);
  }
  // With only these characters, strtod's grammar is YAML's.
  if (text.empty() || text.find_first_not_of("0123456789+-.eE") != std::string_view::npos)
    return std::nullopt;
  const std::string copy(text);
  char* end = nullptr;
  const double number = std::strtod(copy.c_str(), &end);
  if (end != copy.c_str() + copy.size() || !std::isfinite(number)) return std::nullopt;
  // A double would round integers above 2^53.
  if (auto exact = parse_integer(text.substr(text[0] == '+' ? 1 : 0), 10)) return exact;
  return number;
}

Value infer_scalar(std::string_view text) {
  if (const auto flag = parse_bool(text)) return *flag;
  return parse_number(text).value_or(std::string(text));
}

bool value_less(const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) return a.integer() < b.integer();
  if (a.is_number() && b.is_number()) return a.number() < b.number();
  if (a.is_number() != b.is_number()) return a.is_number();
  return a.spelled() < b.spelled();
}

std::string spelled(const Params& params, std::string_view name) {
  return lookup(params, name).value_or("").spelled();
}

}  // namespace nightbench
