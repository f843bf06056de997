#pragma once

// The language of a sweep's `where` and `when`, and of every filter. docs/sweeps.md describes it.

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"

namespace nightbench {

// `any` is for a field whose values differ in type; it is checked as each is evaluated.
enum class FieldType { number, text, flag, list, any };

struct Field {
  FieldType type = FieldType::any;
  // Turns a token into one of the field's values, and throws if it spells none. Optional.
  std::function<Value(std::string_view)> read{};
  bool matches_prefix = false;        // a hash or an id, which `=` matches by its first digits
  std::optional<std::string> unit{};  // a number compared with the field has this unit, or none
};

using Fields = std::map<std::string, Field, std::less<>>;

// A field's value for one row.
struct Reading {
  std::optional<Value> value;  // none: the row has no such field, and only `!=` holds
  bool pending = false;        // not known yet, as the hardware is while a sweep is planned
  std::optional<Value>
      alias{};  // another name for the value, or a list of them, which `=` and `in` match too
};

enum class Truth { no, yes, pending };

struct Bounds;
struct ExpressionNode;

// Immutable once parsed, and cheap to copy.
class Expression {
 public:
  static constexpr size_t kMaxLength = 8192;
  static constexpr int kMaxDepth = 200;

  // Throws an input error for bad syntax, an unknown name or a type mismatch.
  static Expression parse(std::string_view text, const Fields& fields);

  // Throws an input error for a division by zero, or a mismatch in a field of type `any`.
  Truth test(const std::function<Reading(const std::string&)>& row) const;
  // Returns bounds that accept every row for which test() gives yes. An alias counts as a field's value.
  Bounds bounds() const;
  const std::set<std::string>& names() const { return names_; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::shared_ptr<const ExpressionNode> root_;
  std::set<std::string> names_;
};

FieldType type_of(const Value& value);
// Declares a field by one of its values. Values of different types make it `any`.
void add_free_field(Fields& fields, const std::string& name, const Value& value);

}  // namespace nightbench
