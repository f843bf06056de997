#include "base/expressions/expression.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/expressions/expression_node.h"
#include "base/text.h"

namespace nightbench {
namespace {

// These stand for a number that is not known yet.
bool is_unresolved(const Value& value) { return value == Value("auto") || value == Value("max"); }

class Evaluation {
 public:
  using Node = ExpressionNode;
  using Kind = Node::Kind;

  explicit Evaluation(const std::function<Reading(const std::string&)>& row) : row_(row) {}

  Truth truth(const Node& node) const {
    const Reading reading = evaluate(node);
    if (reading.pending) return Truth::pending;
    return reading.value && reading.value->flag() ? Truth::yes : Truth::no;
  }

 private:
  static Reading pending() { return {std::nullopt, true}; }

  Reading evaluate(const Node& node) const {
    switch (node.kind) {
      case Kind::literal:
      case Kind::token: return {node.value};
      case Kind::field: return row_(node.text);
      case Kind::both: return connective(node, Truth::no);
      case Kind::either: return connective(node, Truth::yes);
      case Kind::negation: {
        const Truth inner = truth(node.children[0]);
        return inner == Truth::pending ? pending() : Reading{inner == Truth::no};
      }
      default: return node.type == FieldType::number ? arithmetic(node) : comparison(node);
    }
  }

  // One `decisive` side settles it, whatever the other turns out to be.
  Reading connective(const Node& node, Truth decisive) const {
    bool open = false;
    for (const Node& child : node.children) {
      const Truth side = truth(child);
      if (side == decisive) return {decisive == Truth::yes};
      open = open || side == Truth::pending;
    }
    return open ? pending() : Reading{decisive != Truth::yes};
  }

  Reading arithmetic(const Node& node) const {
    const Reading left = evaluate(node.children[0]);
    const Reading right = evaluate(node.children[1]);
    if (is_unresolved(left.value.value_or("auto")) || is_unresolved(right.value.value_or("auto")))
      return {std::nullopt, left.pending || right.pending};
    const double a = left.value->number();
    const double b = right.value->number();
    if (node.kind == Kind::add) return {a + b};
    if (node.kind == Kind::subtract) return {a - b};
    if (node.kind == Kind::multiply) return {a * b};
    if (b == 0) throw input_error("division by zero");
    return {node.kind == Kind::divide ? a / b : std::fmod(a, b)};
  }

  static bool equals(const Value& left, const Node& node, const Value& right) {
    return node.kind == Kind::token && left.is_text() ? left.text() == node.text : left == right;
  }

  // Against a bare date, a time counts as its day.
  static Value at_precision_of(const Value& value, const Value& other) {
    constexpr size_t kDate = 10;
    const bool by_day = value.is_text() && other.is_text() && other.text().size() == kDate &&
                        starts_with_date(other.text()) && starts_with_date(value.text());
    return by_day ? Value(value.text().substr(0, kDate)) : value;
  }

  static bool holds(Kind kind, const Value& whole_left, const Node& node, const Value& whole_right) {
    const Value left = at_precision_of(whole_left, whole_right);
    const Value right = at_precision_of(whole_right, whole_left);
    if (kind == Kind::equal) return equals(left, node, right);
    if (kind == Kind::starts_with) return !right.text().empty() && left.text().starts_with(right.text());
    if (kind == Kind::contains) {
      if (!left.is_list()) return left.spelled().find(right.spelled()) != std::string::npos;
      return std::ranges::any_of(left.list(), [&](const Value& item) { return equals(item, node, right); });
    }
    if (type_of(left) != type_of(right)) {
      // As vLLM spells a rate with no limit.
      if ((left == Value("inf") && right.is_number()) || (right == Value("inf") && left.is_number()))
        return left.is_number();
      if (is_unresolved(left) || is_unresolved(right)) return false;
      throw input_error("cannot order '{}' against '{}'", shorten(left.spelled(), 60),
                        shorten(right.spelled(), 60));
    }
    return value_less(left, right) || (kind == Kind::less_or_equal && left == right);
  }

  Reading comparison(const Node& node) const {
    const Reading left = evaluate(node.children[0]);
    bool open = left.pending;
    for (size_t i = 1; i < node.children.size(); ++i) {
      const Reading right = evaluate(node.children[i]);
      if (left.value && right.value && holds(node.kind, *left.value, node.children[i], *right.value))
        return {true};
      if (left.alias && right.value &&
          (left.alias->is_list() ? std::ranges::count(left.alias->list(), *right.value) > 0
                                 : left.alias == right.value) &&
          (node.kind == Kind::equal || node.kind == Kind::starts_with))
        return {true};
      open = open || right.pending;
    }
    return open ? pending() : Reading{false};
  }

  const std::function<Reading(const std::string&)>& row_;
};

}  // namespace

Truth Expression::test(const std::function<Reading(const std::string&)>& row) const {
  try {
    return Evaluation(row).truth(*root_);
  } catch (const Error& error) {
    throw input_error("{} (in '{}')", error.what(), shorten(text_, 120));
  }
}

const char* describe(FieldType type) {
  switch (type) {
    case FieldType::number: return "a number";
    case FieldType::text: return "text";
    case FieldType::flag: return "true or false";
    case FieldType::list: return "a list";
    default: return "a value";
  }
}

FieldType type_of(const Value& value) {
  if (value.is_number()) return FieldType::number;
  if (value.is_text()) return FieldType::text;
  return value.is_bool() ? FieldType::flag : FieldType::list;
}

void add_free_field(Fields& fields, const std::string& name, const Value& value) {
  const auto [field, added] = fields.try_emplace(name, Field{type_of(value)});
  if (!added && field->second.type != type_of(value)) field->second.type = FieldType::any;
}

}  // namespace nightbench
