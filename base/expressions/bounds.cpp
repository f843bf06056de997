#include "base/expressions/bounds.h"

#include <algorithm>
#include <cmath>

#include "base/expressions/expression_node.h"

namespace nightbench {
namespace {

using NodeKind = ExpressionNode::Kind;

// No UTF-8 has this byte, so the text with it behind sorts after all that starts with the text.
constexpr const char* kPastEveryCharacter = "\xFF";

// A whole number and a double of one size compare as equal, and SQLite may read a number's last digit
// otherwise.
Value loosened(double number, double direction) {
  return number + direction * (1e-9 * std::abs(number) + 1e-300);
}

// Against a bare date a time counts as its day, on either side, so only that much of a date may bound it.
std::string day_or_whole(const std::string& text) {
  return starts_with_date(text) ? text.substr(0, 10) : text;
}

Bounds between(const std::string& field, std::optional<Value> low, std::optional<Value> high) {
  return {Bounds::Kind::between, {}, field, std::move(low), std::move(high)};
}

Bounds equal_to(const std::string& field, const Value& value, bool by_prefix) {
  if (value.is_bool()) return between(field, value, value);
  if (value.is_number()) return between(field, loosened(value.number(), -1), loosened(value.number(), 1));
  const std::string start = day_or_whole(value.text());
  return between(field, start, by_prefix || starts_with_date(start) ? start + kPastEveryCharacter : start);
}

bool is_constant(const ExpressionNode& node) {
  return node.kind == NodeKind::literal || node.kind == NodeKind::token;
}

bool is_field_against_constants(const ExpressionNode& node) {
  return node.children.front().kind == NodeKind::field &&
         std::all_of(node.children.begin() + 1, node.children.end(), is_constant);
}

Bounds equality_bounds(const ExpressionNode& node) {
  if (!is_field_against_constants(node)) return {};
  const std::string& field = node.children.front().text;
  std::vector<Bounds> choices;
  for (auto right = node.children.begin() + 1; right != node.children.end(); ++right) {
    choices.push_back(equal_to(field, right->value, node.kind == NodeKind::starts_with));
    if (right->kind == NodeKind::token) choices.push_back(equal_to(field, right->text, false));
  }
  return Bounds::one_of(std::move(choices));
}

Bounds ordering_bounds(const ExpressionNode& node) {
  const bool field_is_less = node.children[0].kind == NodeKind::field;
  const ExpressionNode& field = node.children[field_is_less ? 0 : 1];
  const ExpressionNode& limit = node.children[field_is_less ? 1 : 0];
  // Where the values differ in type, each must be seen, since one that cannot be ordered is an error.
  if (field.kind != NodeKind::field || limit.kind != NodeKind::literal || field.type != limit.type) return {};
  const Value& value = limit.value;
  if (field_is_less) {
    return between(
        field.text, std::nullopt,
        value.is_text() ? day_or_whole(value.text()) + kPastEveryCharacter : loosened(value.number(), 1));
  }
  return between(field.text, value.is_text() ? day_or_whole(value.text()) : loosened(value.number(), -1),
                 std::nullopt);
}

Bounds negation_bounds(const ExpressionNode& inner) {
  if (inner.kind != NodeKind::equal || !is_field_against_constants(inner)) return {};
  std::vector<Bounds> unequal;
  for (auto right = inner.children.begin() + 1; right != inner.children.end(); ++right) {
    if (right->kind == NodeKind::literal && right->value.is_text())
      unequal.push_back({Bounds::Kind::differs, {}, inner.children.front().text, right->value});
  }
  return Bounds::all_of(std::move(unequal));
}

Bounds bounds_of(const ExpressionNode& node) {
  switch (node.kind) {
    case NodeKind::both: return Bounds::all_of({bounds_of(node.children[0]), bounds_of(node.children[1])});
    case NodeKind::either: return Bounds::one_of({bounds_of(node.children[0]), bounds_of(node.children[1])});
    case NodeKind::negation: return negation_bounds(node.children[0]);
    case NodeKind::field: return node.type == FieldType::flag ? between(node.text, true, true) : Bounds();
    case NodeKind::equal:
    case NodeKind::starts_with: return equality_bounds(node);
    case NodeKind::less:
    case NodeKind::less_or_equal: return ordering_bounds(node);
    case NodeKind::contains:
      if (!is_field_against_constants(node) || !node.children[1].value.is_text()) return {};
      return {Bounds::Kind::contains, {}, node.children[0].text, day_or_whole(node.children[1].value.text())};
    default: return {};
  }
}

Bounds joined_bounds(Bounds::Kind kind, std::vector<Bounds> parts) {
  Bounds joined{kind};
  for (Bounds& part : parts) {
    if (part.kind == kind) {
      std::ranges::move(part.parts, std::back_inserter(joined.parts));
    } else {
      joined.parts.push_back(std::move(part));
    }
  }
  return joined.parts.size() == 1 ? std::move(joined.parts.front()) : std::move(joined);
}

}  // namespace

Bounds Bounds::all_of(std::vector<Bounds> parts) { return joined_bounds(Kind::all_of, std::move(parts)); }

Bounds Bounds::one_of(std::vector<Bounds> parts) {
  if (std::ranges::any_of(parts, &Bounds::lets_all_through)) return {};
  return joined_bounds(Kind::one_of, std::move(parts));
}

Bounds Expression::bounds() const { return bounds_of(*root_); }

}  // namespace nightbench
