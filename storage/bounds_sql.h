#pragma once

// Bounds as SQL. storage/blocks.h says what their fields are.

#include <string>
#include <vector>

#include "base/expressions/bounds.h"
#include "storage/sqlite.h"

namespace nightbench {

struct SqlCondition {
  std::string text;
  std::vector<Value> values;  // one for each `?`

  void bind_to(Query& query) const {
    for (const Value& value : values) query.bind_value(value);
  }
};

// Returns the condition that `operand` is within the bounds, which must all be on one field.
SqlCondition value_condition(const Bounds& bounds, const std::string& operand);
// Returns the condition that a row of result_rows may be within the bounds. It uses no index of that table.
SqlCondition row_condition(const Bounds& bounds);

}  // namespace nightbench
