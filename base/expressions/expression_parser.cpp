#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/expressions/expression_node.h"
#include "base/text.h"
#include "base/units.h"

namespace nightbench {
namespace {

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
}
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<Value> number_with_unit(std::string_view text) {
  if (auto plain = parse_number(text)) return plain;
  if (const auto quantity = parse_quantity(text)) return quantity->amount;
  return std::nullopt;
}

// Recursive descent straight over the characters, since what a token is depends on the operator before it.
class ExpressionParser {
 public:
  using Node = ExpressionNode;
  using Kind = Node::Kind;

  ExpressionParser(std::string_view text, const Fields& fields, std::set<std::string>& names)
      : text_(text), fields_(fields), names_(names) {}

  Node whole() {
    Node node = disjunction();
    if (!rest().empty())
      throw mistake(fmt::format("unexpected '{}'; join conditions with and, or", shorten(rest(), 20)));
    require(node, FieldType::flag, "a filter");
    return node;
  }

 private:
  Error mistake(const std::string& message) const {
    return input_error("{} (at character {} of '{}')", message, at_ + 1, shorten(text_, 120));
  }

  std::string_view rest() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return text_.substr(at_);
  }

  bool eat(std::string_view symbol) {
    if (!rest().starts_with(symbol)) return false;
    at_ += symbol.size();
    return true;
  }

  std::string_view next_word() {
    const std::string_view ahead = rest();
    return {ahead.begin(), std::ranges::find_if_not(ahead, is_name_character)};
  }

  bool eat_word(std::string_view word) {
    if (lowercase(next_word()) != word) return false;
    at_ += word.size();
    return true;
  }

  void require(const Node& node, FieldType type, std::string_view user) const {
    if (node.type == type || node.type == FieldType::any) return;
    throw mistake(fmt::format("{} needs {}, but {} is {}", user, describe(type),
                              node.kind == Kind::field ? node.text : "this", describe(node.type)));
  }

  void require_alike(const Node& left, const Node& right) const {
    if (left.type != FieldType::any) require(right, left.type, "this comparison");
    if (left.unit && right.unit && left.unit != right.unit)
      throw mistake(fmt::format("one side is in '{}', and the other in '{}'", *left.unit, *right.unit));
    // Nobody means 80 bytes of memory.
    if (left.unit == "B" && !right.unit && right.kind == Kind::literal && right.value.number() > 0 &&
        right.value.number() < 1024) {
      throw mistake(fmt::format("{0} is in bytes; give a unit, as in {1}GiB or {1}B", left.text,
                                right.value.spelled()));
    }
  }

  void limit_depth(int depth) const {
    if (depth > Expression::kMaxDepth)
      throw mistake(fmt::format("nested deeper than the limit of {}", Expression::kMaxDepth));
  }

  void adopt(Node& parent, Node child) const {
    parent.depth = std::max(parent.depth, child.depth + 1);
    limit_depth(parent.depth);
    parent.children.push_back(std::move(child));
  }

  template <class... Children>
  Node branch(Kind kind, FieldType type, Children... children) const {
    Node node{kind, type};
    (adopt(node, std::move(children)), ...);
    return node;
  }

  Node binary(Kind kind, FieldType type, std::string_view name, Node left, Node right) const {
    require(left, type, name);
    require(right, type, name);
    return branch(kind, type, std::move(left), std::move(right));
  }

  static Node with_unit(Node node, std::string_view spelled) {
    if (const auto quantity = parse_quantity(spelled); quantity && !parse_number(spelled))
      node.unit = quantity->unit;
    return node;
  }

  static Node literal(Value value) {
    const FieldType type = type_of(value);
    return {Kind::literal, type, std::move(value)};
  }

  // Every recursion of the grammar passes through here.
  Node nested(Node (ExpressionParser::*rule)()) {
    limit_depth(++nesting_);
    Node node = (this->*rule)();
    --nesting_;
    return node;
  }

  Node disjunction() {
    Node node = conjunction();
    while (eat_word("or"))
      node = binary(Kind::either, FieldType::flag, "'or'", std::move(node), conjunction());
    return node;
  }

  Node conjunction() {
    Node node = negation();
    while (eat_word("and")) node = binary(Kind::both, FieldType::flag, "'and'", std::move(node), negation());
    return node;
  }

  Node negated(Node node) const {
    require(node, FieldType::flag, "'not'");
    return branch(Kind::negation, FieldType::flag, std::move(node));
  }

  Node negation() { return eat_word("not") ? negated(nested(&ExpressionParser::negation)) : comparison(); }

  Node comparison() {
    Node left = sum();
    if (eat("<=")) return ordering(Kind::less_or_equal, std::move(left), false);
    if (eat(">=")) return ordering(Kind::less_or_equal, std::move(left), true);
    if (eat("<")) return ordering(Kind::less, std::move(left), false);
    if (eat(">")) return ordering(Kind::less, std::move(left), true);
    if (eat("==") || eat("=")) return equality(std::move(left), false);
    if (eat("!=")) return negated(equality(std::move(left), false));
    if (eat("~")) return containment(std::move(left));
    if (eat_word("in")) return equality(std::move(left), true);
    if (!eat_word("not")) return left;
    if (!eat_word("in")) throw mistake("expected 'in' after 'not'");
    return negated(equality(std::move(left), true));
  }

  Node ordering(Kind kind, Node left, bool reversed) {
    Node right = sum();
    require_alike(left, right);
    for (const Node* side : {&left, &right}) {
      if (side->type != FieldType::text) require(*side, FieldType::number, "an ordering");
    }
    if (reversed) std::swap(left, right);
    return branch(kind, FieldType::flag, std::move(left), std::move(right));
  }

  Node equality(Node left, bool list) {
    if (left.type == FieldType::list)
      throw mistake(fmt::format("{0} is a list; write {0} ~ ITEM", left.text));
    const Field field = left.kind == Kind::field ? fields_.at(left.text) : Field{left.type};
    Node node =
        branch(field.matches_prefix ? Kind::starts_with : Kind::equal, FieldType::flag, std::move(left));
    std::string_view close;
    if (list && eat("[")) {
      close = "]";
    } else if (list && eat("(")) {
      close = ")";
    }
    do {
      Node right = operand(field);
      if (right.kind != Kind::literal || !field.read) require_alike(node.children.front(), right);
      adopt(node, std::move(right));
    } while (list && eat(","));
    if (!close.empty() && !eat(close)) throw mistake(fmt::format("expected ',' or '{}'", close));
    return node;
  }

  Node containment(Node left) {
    const bool list = left.type == FieldType::list;
    if (!list) require(left, FieldType::text, "'~'");
    Node right = operand(list ? Field{FieldType::any, fields_.at(left.text).read} : Field{FieldType::text});
    if (!list) require(right, FieldType::text, "'~'");
    return branch(Kind::contains, FieldType::flag, std::move(left), std::move(right));
  }

  bool at_quote() { return rest().starts_with('"') || rest().starts_with('\''); }

  // Inside quotes, the quote character is written twice.
  std::string quoted() {
    const char quote = text_[at_];
    std::string content;
    for (size_t i = at_ + 1; i < text_.size(); ++i) {
      if (text_[i] == quote) {
        at_ = ++i;
        if (i == text_.size() || text_[i] != quote) return content;
      }
      content += text_[i];
    }
    throw mistake("this quote is never closed");
  }

  std::string_view bare_token() {
    const std::string_view token = rest().substr(0, rest().find_first_of(" \t\r\n,()[]"));
    if (token.empty()) throw mistake("expected a value");
    at_ += token.size();
    return token;
  }

  // What follows = != ~ in: a value of the left side's type, unless it is in parentheses.
  Node operand(const Field& field) {
    if (rest().starts_with('(')) return primary();
    const bool is_quoted = at_quote();
    const std::string token = is_quoted ? quoted() : std::string(bare_token());
    if (is_quoted && field.type != FieldType::text)
      return field.read && field.type != FieldType::any ? mismatch(field, token) : literal(token);
    if (field.read) {
      try {
        return literal(field.read(token));
      } catch (const Error& error) {
        throw mistake(error.what() + field_hint(token));
      }
    }
    if (field.type == FieldType::text) return literal(token);
    const auto flag = parse_bool(token);
    const std::optional<Value> value = flag ? Value(*flag) : number_with_unit(token);
    if (field.type == FieldType::any) return {Kind::token, FieldType::any, value.value_or(token), token};
    return value && type_of(*value) == field.type ? with_unit(literal(*value), token)
                                                  : mismatch(field, token);
  }

  std::string field_hint(const std::string& token) const {
    return fields_.contains(token) ? fmt::format("; write ({}) to mean the field", token) : "";
  }

  [[noreturn]] Node mismatch(const Field& field, const std::string& token) const {
    throw mistake(fmt::format("expected {}, not the text '{}'{}", describe(field.type), shorten(token, 60),
                              field_hint(token)));
  }

  Node sum() {
    Node node = product();
    for (;;) {
      const bool plus = eat("+");
      if (!plus && !eat("-")) return node;
      node = binary(plus ? Kind::add : Kind::subtract, FieldType::number, "arithmetic", std::move(node),
                    product());
    }
  }

  Node product() {
    Node node = signed_term();
    for (;;) {
      Kind kind = Kind::multiply;
      if (eat("/")) {
        kind = Kind::divide;
      } else if (eat("%")) {
        kind = Kind::remainder;
      } else if (!eat("*")) {
        return node;
      }
      node = binary(kind, FieldType::number, "arithmetic", std::move(node), signed_term());
    }
  }

  Node signed_term() {
    if (!eat("-")) return primary();
    return binary(Kind::subtract, FieldType::number, "'-'", literal(0),
                  nested(&ExpressionParser::signed_term));
  }

  Node number() {
    const std::string_view ahead = rest();
    size_t size = next_word().size();
    const bool exponent = (ahead[size - 1] == 'e' || ahead[size - 1] == 'E') && !ahead.starts_with("0x");
    if (exponent && size < ahead.size() && (ahead[size] == '-' || ahead[size] == '+')) {
      size = std::min(ahead.find_first_not_of("0123456789", size + 1), ahead.size());
    }
    const auto value = number_with_unit(ahead.substr(0, size));
    if (!value) throw mistake(fmt::format("'{}' is not a number", shorten(ahead.substr(0, size), 60)));
    at_ += size;
    return with_unit(literal(*value), ahead.substr(0, size));
  }

  Node primary() {
    if (eat("(")) {
      Node node = nested(&ExpressionParser::disjunction);
      if (!eat(")")) throw mistake("expected ')'");
      return node;
    }
    if (at_quote()) return literal(quoted());
    if (starts_with_date(rest())) return literal(std::string(bare_token()));
    std::string word(next_word());
    if (word.empty()) throw mistake("expected a name, a number or '('");
    // A dash is a minus, unless it is part of a field's name, as in server.max-num-seqs.
    for (size_t end = word.size(); !is_digit(word[0]) && end < rest().size() && rest()[end] == '-';) {
      for (++end; end < rest().size() && is_name_character(rest()[end]);) ++end;
      if (fields_.contains(rest().substr(0, end))) word = rest().substr(0, end);
    }
    if (is_digit(word[0]) || word[0] == '.') return number();
    const auto flag = parse_bool(word);
    const auto field = fields_.find(word);
    if (!flag && field == fields_.end()) {
      throw mistake(
          fmt::format("unknown name '{}'{}", shorten(word, 60), suggestion(word, keys_of(fields_))));
    }
    at_ += word.size();
    if (flag) return literal(*flag);
    names_.insert(word);
    return {.kind = Kind::field, .type = field->second.type, .text = word, .unit = field->second.unit};
  }

  std::string_view text_;
  const Fields& fields_;
  std::set<std::string>& names_;
  size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace

bool starts_with_date(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00";
  return std::ranges::equal(text.substr(0, kShape.size()), kShape,
                            [](char c, char shape) { return shape == '-' ? c == '-' : is_digit(c); });
}

Expression Expression::parse(std::string_view text, const Fields& fields) {
  if (text.size() > kMaxLength)
    throw input_error("an expression is longer than the limit of {} bytes", kMaxLength);
  Expression expression;
  expression.text_ = text;
  expression.root_ =
      std::make_shared<ExpressionNode>(ExpressionParser(text, fields, expression.names_).whole());
  return expression;
}

}  // namespace nightbench
