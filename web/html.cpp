#include "web/html.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace nightbench {

Html::Html(const std::string& text) {
  for (const char letter : printable(repair_utf8(text), Lines::keep)) {
    switch (letter) {
      case '&': markup_ += "&amp;"; break;
      case '<': markup_ += "&lt;"; break;
      case '>': markup_ += "&gt;"; break;
      case '"': markup_ += "&quot;"; break;
      default: markup_ += letter;
    }
  }
}

Html Html::trusted(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html tag(std::string_view name, const Html& content, const Attributes& attributes) {
  const std::string_view element = name.substr(0, name.find('.'));
  std::string markup = fmt::format("<{}", element);
  if (element.size() < name.size()) {
    std::string classes(name.substr(element.size() + 1));
    std::ranges::replace(classes, '.', ' ');
    markup += fmt::format(" class=\"{}\"", Html(classes).markup());
  }
  for (const auto& [key, value] : attributes) markup += fmt::format(" {}=\"{}\"", key, Html(value).markup());
  const bool is_void = element == "input" || element == "meta" || element == "link";
  return Html::trusted(is_void ? markup + ">" : fmt::format("{}>{}</{}>", markup, content.markup(), element));
}

Html json_island(std::string_view json) {
  std::string safe;
  for (const char letter : repair_utf8(json)) {
    if (letter == '<' || letter == '=') {
      safe += fmt::format("\\u{:04x}", static_cast<int>(letter));
    } else {
      safe += letter;
    }
  }
  return tag("script", Html::trusted(safe), {{"type", "application/json"}});
}

}  // namespace nightbench
