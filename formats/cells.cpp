#include "formats/cells.h"

#include <algorithm>

#include "base/text.h"

namespace nightbench {
namespace {

// Locales put no-break spaces, thin spaces or a curly apostrophe between groups of digits.
std::string with_plain_marks(std::string text) {
  for (const std::string_view mark : {"\u00A0", "\u202F", "\u2009", "\u2019"}) replace_all(text, mark, " ");
  return std::string(trim(text));
}

std::string without_grouping(const std::string& text) {
  for (const char mark : {',', '.', ' ', '\''}) {
    const std::vector<std::string> groups = split(text, mark);
    const auto is_group = [](const std::string& group) { return group.size() == 3 && is_all_digits(group); };
    if (groups.size() > 1 && groups[0].size() <= 3 && is_all_digits(groups[0]) &&
        !groups[0].starts_with('0') && std::all_of(groups.begin() + 1, groups.end(), is_group))
      return join(groups, "");
  }
  return text;
}

}  // namespace

bool is_all_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

double cell_number(const std::string& column, const std::string& text, CellKind kind, Notes& notes) {
  std::string plain = with_plain_marks(text);
  const size_t point = plain.find_last_of(".,");
  if (kind == CellKind::count || point == std::string::npos) {
    plain = without_grouping(plain);
  } else if (plain.find(plain[point]) == point) {
    plain = without_grouping(plain.substr(0, point)) + plain.substr(point);
  }
  if (std::ranges::count(plain, ',') == 1) plain[plain.find(',')] = '.';
  const auto number = parse_number(plain);
  if (!number) throw input_error("{} is '{}', which cannot be read as one number", column, shorten(text, 40));
  if (plain != text)
    notes.insert("read numbers as a spreadsheet writes them, with a decimal comma or in groups");
  return number->number();
}

std::optional<MeanAndDeviation> split_deviation(std::string_view cell) {
  constexpr std::string_view kOfNumbers = "0123456789.,' ";
  const std::string text = with_plain_marks(std::string(cell));
  if (!is_all_digits(text.substr(0, 1))) return std::nullopt;
  const size_t sign_at = text.find_first_not_of(kOfNumbers);
  MeanAndDeviation parts{std::string(trim(text.substr(0, sign_at))), ""};
  if (sign_at == std::string::npos) return parts;
  const size_t deviation_at = std::min(text.find_first_of("0123456789", sign_at), text.size());
  const std::string sign(trim(text.substr(sign_at, deviation_at - sign_at)));
  // The rest are the sign's bytes in the code pages of Windows consoles.
  if (!sign.ends_with("±") &&
      !is_any_of(sign, "+/-", "+-", "?", "??", "\uFFFD", "\uFFFD\uFFFD", "┬▒", "▒", "卤", "ﾂｱ"))
    return std::nullopt;
  parts.deviation =
      text.substr(deviation_at, text.find_first_not_of(kOfNumbers, deviation_at) - deviation_at);
  parts.deviation = std::string(trim(parts.deviation));
  return parts;
}

}  // namespace nightbench
