#pragma once

// Markup that is safe by construction: whatever is not Html already is text, and is escaped.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nightbench {

class Html {
 public:
  Html() = default;
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}
  // Wraps markup without escaping it. Use it only for the program's own text, never for what a user wrote.
  static Html trusted(std::string markup);

  const std::string& markup() const { return markup_; }
  bool empty() const { return markup_.empty(); }
  Html& operator+=(const Html& more);
  friend Html operator+(Html first, const Html& second) { return std::move(first += second); }

 private:
  std::string markup_;
};

using Attributes = std::vector<std::pair<const char*, std::string>>;

// Builds an element. `name` may have CSS classes after it, as in "p.note".
Html tag(std::string_view name, const Html& content = {}, const Attributes& attributes = {});

// Embeds JSON for the page's scripts, escaped so that it cannot end its element or pass for an attribute.
Html json_island(std::string_view json);

}  // namespace nightbench
