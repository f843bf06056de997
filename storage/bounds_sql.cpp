#include "storage/bounds_sql.h"

#include <algorithm>
#include <cctype>

#include "base/json.h"
#include "storage/blocks.h"

namespace nightbench {
namespace {

SqlCondition behind(const std::string& text, const Value& value, SqlCondition condition) {
  condition.text.insert(0, text);
  condition.values.insert(condition.values.begin(), value);
  return condition;
}

// `name` is a key of the object in `column`.
SqlCondition member_condition(const Bounds& bounds, const std::string& column, const std::string& name) {
  if (bounds.kind == Bounds::Kind::between) {
    const std::string member = fmt::format(R"(json_extract({}, '$."{}"'))", column, name);
    return value_condition(bounds, member);
  }
  if (bounds.kind == Bounds::Kind::differs) return {"1"};
  // The object's text has what its member has, unless that is escaped there.
  const bool escaped = to_json_text(bounds.low.value()).find('\\') != std::string::npos;
  return escaped ? SqlCondition{"1"} : value_condition(bounds, column);
}

SqlCondition field_condition(const Bounds& bounds) {
  const std::string& field = bounds.field;
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  if (!std::ranges::all_of(field, is_plain)) return {"1"};  // it goes into the statement's text
  if (field == kTagField) return {"number IN (SELECT result FROM label_rows)"};
  if (field.starts_with(kParameterField))
    return member_condition(bounds, "params", field.substr(kParameterField.size()));
  if (field.starts_with(kHardwareField))
    return member_condition(bounds, "hardware", field.substr(kHardwareField.size()));
  if (!field.starts_with(kMetricField)) return value_condition(bounds, "+" + field);
  if (bounds.kind != Bounds::Kind::between) return {"1"};
  SqlCondition metric =
      behind("EXISTS (SELECT 1 FROM metric_rows WHERE result = result_rows.number AND metric = ? AND ",
             field.substr(kMetricField.size()), value_condition(bounds, "coalesce(median, mean)"));
  metric.text += ')';
  return metric;
}

size_t size_of(const Bounds& bounds) {
  size_t size = 1;
  for (const Bounds& part : bounds.parts) size += size_of(part);
  return size;
}

int depth_of(const Bounds& bounds) {
  int below = 0;
  for (const Bounds& part : bounds.parts) below = std::max(below, depth_of(part));
  return below + 1;
}

SqlCondition whole_condition(const Bounds& bounds) {
  const bool all = bounds.kind == Bounds::Kind::all_of;
  if (!all && bounds.kind != Bounds::Kind::one_of) return field_condition(bounds);
  SqlCondition joined{all ? "(1" : "(0"};
  for (const Bounds& part : bounds.parts) {
    const SqlCondition own = whole_condition(part);
    joined.text += (all ? " AND " : " OR ") + own.text;
    joined.values.insert(joined.values.end(), own.values.begin(), own.values.end());
  }
  joined.text += ')';
  return joined;
}

}  // namespace

SqlCondition value_condition(const Bounds& bounds, const std::string& operand) {
  if (bounds.kind == Bounds::Kind::contains)
    return {fmt::format("instr({}, ?) > 0", operand), {bounds.low.value()}};
  if (bounds.kind == Bounds::Kind::differs) return {operand + " IS NOT ?", {bounds.low.value()}};
  if (bounds.low && bounds.high) return {operand + " BETWEEN ? AND ?", {*bounds.low, *bounds.high}};
  return bounds.low ? SqlCondition{operand + " >= ?", {*bounds.low}}
                    : SqlCondition{operand + " <= ?", {bounds.high.value()}};
}

SqlCondition row_condition(const Bounds& bounds) {
  // Well within what SQLite parses: an expression 1000 deep, which a chain of ORs is, and a stack of 100.
  constexpr size_t kMostParts = 500;
  constexpr int kDeepest = 10;
  return size_of(bounds) > kMostParts || depth_of(bounds) > kDeepest ? SqlCondition{"1"}
                                                                     : whole_condition(bounds);
}

}  // namespace nightbench
