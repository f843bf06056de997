#include "base/compact_json.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace nightbench {
namespace {

// Each function returns false if it gives up.
class CompactReader {
 public:
  explicit CompactReader(std::string_view text) : text_(text) {}

  bool whole(Json& json) { return value(json, 0) && at_ == text_.size(); }

 private:
  char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool eat(char c) { return next() == c && ++at_ > 0; }
  bool eat(std::string_view word) { return text_.substr(at_).starts_with(word) && (at_ += word.size()) > 0; }
  bool digits() {
    const size_t start = at_;
    while (next() >= '0' && next() <= '9') ++at_;
    return at_ > start;
  }

  bool value(Json& json, int depth) {
    switch (next()) {
      case '{':
        return depth < kMaxJsonDepth && object((json = Json::object()).get_ref<Json::object_t&>(), depth);
      case '[':
        return depth < kMaxJsonDepth && array((json = Json::array()).get_ref<Json::array_t&>(), depth);
      case '"': return string((json = Json(Json::value_t::string)).get_ref<std::string&>());
      case 'n': json = nullptr; return eat("null");
      case 't': json = true; return eat("true");
      case 'f': json = false; return eat("false");
      default: return number(json);
    }
  }

  bool object(Json::object_t& members, int depth) {
    ++at_;
    if (eat('}')) return true;
    do {
      std::string key;
      if (!string(key) || !eat(':')) return false;
      if (!value(members.try_emplace(members.end(), std::move(key))->second, depth + 1)) return false;
    } while (eat(','));
    return eat('}');
  }

  bool array(Json::array_t& items, int depth) {
    ++at_;
    if (eat(']')) return true;
    do {
      if (!value(items.emplace_back(), depth + 1)) return false;
    } while (eat(','));
    return eat(']');
  }

  bool string(std::string& out) {
    if (!eat('"')) return false;
    for (;;) {
      const size_t start = at_;
      while (static_cast<unsigned char>(next()) >= 0x20 && next() != '"' && next() != '\\') ++at_;
      out.append(text_, start, at_ - start);
      if (eat('"')) return true;
      if (!eat('\\') || (next() != '"' && next() != '\\' && next() != 'n')) return false;
      out += next() == 'n' ? '\n' : next();
      ++at_;
    }
  }

  bool number(Json& json) {
    const size_t start = at_;
    const bool negative = eat('-');
    if (!eat('0') && !digits()) return false;
    const size_t whole_end = at_;
    if (eat('.') && !digits()) return false;
    if (eat('e') && !((eat('+') || eat('-')) && digits())) return false;
    const std::string_view spelled = text_.substr(start, at_ - start);
    if (at_ == whole_end)
      return negative ? integer<int64_t>(spelled, json) : integer<uint64_t>(spelled, json);
    std::array<char, 32> ended{};
    if (spelled.copy(ended.data(), ended.size() - 1) < spelled.size()) return false;
    char* end = nullptr;
    const double read = std::strtod(ended.data(), &end);
    json = read;
    return *end == '\0' && std::isfinite(read);
  }

  template <class Integer>
  static bool integer(std::string_view spelled, Json& json) {
    Integer read = 0;
    const char* first = &spelled.front();
    if (std::from_chars(first, first + spelled.size(), read).ec != std::errc{}) return false;
    json = read;
    return true;
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

std::optional<Json> parse_compact_json(std::string_view text) {
  std::optional<Json> json(std::in_place);
  if (find_invalid_utf8(text) || !CompactReader(text).whole(*json)) json.reset();
  return json;
}

}  // namespace nightbench
