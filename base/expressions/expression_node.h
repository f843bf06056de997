#pragma once

// The tree that expression_parser.cpp builds and expression.cpp evaluates.

#include <string>
#include <vector>

#include "base/expressions/expression.h"

namespace nightbench {

struct ExpressionNode {
  enum class Kind {
    literal,
    token,  // an unquoted word compared with an `any` field; it is read as the type of each value
    field,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    equal,  // the first child equals any of the others
    starts_with,
    contains,
    less,
    less_or_equal,
    both,    // and
    either,  // or
    negation,
  };

  Kind kind = Kind::literal;
  FieldType type = FieldType::any;
  Value value{};
  std::string text{};  // a field's name, or a token as it was spelled
  std::vector<ExpressionNode> children{};
  int depth = 1;
  std::optional<std::string> unit{};  // of a field, or of a number that was written with one
};

bool starts_with_date(std::string_view text);
const char* describe(FieldType type);

}  // namespace nightbench
