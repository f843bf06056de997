// JSON values among other text.

#include <algorithm>
#include <cctype>

#include "formats/pasted.h"

namespace nightbench {
namespace {

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view skip_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\n"), text.size()));
}

// Words, which JSON never starts a line with; but not words that have run into a line of it.
bool is_log_line(std::string_view line) {
  const auto starts = [&](auto... words) { return (line.starts_with(words) || ...); };
  return !line.empty() && std::isalpha(static_cast<unsigned char>(line.front())) != 0 &&
         !starts("true", "false", "null", "NaN", "Infinity", "nan", "inf,") &&
         line.find("\":") == std::string_view::npos && !trim(line).ends_with(',');
}

// What is left of a value whose start is lost. Passing over it would import a part as the whole.
bool is_json_remnant(std::string_view line) {
  const size_t key_end = line.find("\":");
  if (key_end != std::string_view::npos &&
      (line.starts_with('"') || line.ends_with('}') || line.ends_with("},")))
    return true;
  return !line.empty() && line.find_first_not_of("]}, ") == std::string_view::npos &&
         line.find_first_of("]}") != std::string_view::npos;
}

// Each costs a search to the end of the file.
constexpr size_t kMostCutLines = 20;

class JsonFinder {
 public:
  JsonFinder(const std::string& text, PasteSearch& search)
      : text_(text), search_(search), file_(search.file), notes_(search.notes) {}

  std::optional<std::vector<Document>> all() && {
    std::vector<Document> documents;
    size_t passed_over = 0;
    std::optional<int> remnant;
    int section = 0;  // 0 after other text
    const auto add = [&](Json value, int line, bool in_log_line) {
      const bool is_list = value.is_array();
      if (section == 0 || is_list) section = line;
      documents.push_back({std::move(value), line, Document::Kind::json, in_log_line, section});
      if (is_list) section = 0;
    };
    for (move_past_spaces(); !rest().empty(); move_past_spaces()) {
      const int line = line_;
      if (start_value()) {
        if (auto value = read_or_salvage()) add(std::move(*value), line, false);
        continue;
      }
      if (auto logged = value_in_log_line()) {
        add(std::move(*logged), line, true);
        at_ += rest_of_line().size();
        continue;
      }
      const std::string_view other = rest_of_line();
      if (!remnant && is_json_remnant(trim(other))) remnant = line;
      if (trim(other) != "," && trim(other) != "\x1A") {
        ++passed_over;
        section = 0;
      }
      at_ += other.size();
    }
    if (remnant)
      throw error_at({file_, *remnant}, "this is part of some JSON whose start is missing or damaged");
    if (documents.empty()) return std::nullopt;
    if (passed_over > 0)
      notes_.insert("passed over " + counted(passed_over, "line") + " of text around the data");
    return documents;
  }

 private:
  struct Level {
    bool numbered = false;  // its items have line numbers, and so has its end
    std::set<std::string_view> keys{};
  };

  std::string_view rest() const { return text_.substr(at_); }
  std::string_view rest_of_line() const { return rest().substr(0, rest().find('\n')); }
  void move_past_spaces() {
    for (; at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0; ++at_)
      line_ += static_cast<int>(text_[at_] == '\n');
  }
  Error fault(const std::string& message) const { return error_at({file_, line_}, "{}", message); }

  // "[INFO]" and Python's {'a': 1} are not data.
  static bool opens_data(std::string_view text) {
    if (!text.starts_with('{') && !text.starts_with('[')) return false;
    std::string_view inside = skip_spaces(text.substr(1));
    if (text.starts_with('[') &&
        text.substr(1, text.size() - inside.size() - 1).find('\n') != std::string_view::npos)
      return true;
    inside = skip_spaces(inside.substr(std::min(inside.find_first_not_of("0123456789"), inside.size())));
    return text.starts_with('{') ? inside.starts_with('"') || text.substr(1).starts_with('\n')
                                 : inside.starts_with('{') || text.starts_with("[]");
  }

  // Moves to the value's bracket, if one starts here. Where a page's lines have run together, the number of
  // the first stands before it.
  bool start_value() {
    const size_t digits = std::min(rest().find_first_not_of("0123456789"), rest().size());
    if (digits > 9 || !opens_data(rest().substr(digits))) return false;
    const size_t inside = at_ + digits + 1;
    const bool on_its_own = text_.substr(inside).starts_with('\n');
    if (digits > 0 && on_its_own) return false;
    next_number_ = digits == 0 ? 0 : std::stoull(std::string(rest().substr(0, digits))) + 1;
    if (digits > 0) notes_.insert("separated line numbers from the values that they had run into");
    at_ += digits;
    return true;
  }

  // As in: INFO result {"a": 1} (took 3s)
  std::optional<Json> value_in_log_line() const {
    const std::string_view line = rest_of_line();
    const size_t start = line.find("{\"");
    if (start == std::string_view::npos || line.find('"') < start || line.find('{') < start ||
        line.starts_with('|') || line.starts_with('>') ||
        line.substr(0, start).find_first_not_of("0123456789:|. \t") == std::string_view::npos)
      return std::nullopt;
    try {
      return parse_json(line.substr(start, line.rfind('}') + 1 - start));
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // After a bracket or a comma.
  bool take_line_number() {
    const std::string number = std::to_string(next_number_);
    const bool found = next_number_ > 0 && rest().starts_with(number) && rest().size() > number.size() &&
                       std::string_view(" \t\"{[]}").find(rest()[number.size()]) != std::string_view::npos;
    if (!found) return false;
    at_ += number.size();
    ++next_number_;
    return true;
  }

  // The last thing before a closing bracket is that bracket's line number, fused to any value before it.
  void drop_closing_number(std::string& json) {
    const std::string number = std::to_string(next_number_++);
    json.erase(json.find_last_not_of(" \t") + 1);
    if (!json.ends_with(number))
      throw fault(
          fmt::format("its line numbers have run into the values, and {} is not where it should be", number));
    json.erase(json.size() - number.size());
  }

  // Returns false if the line ends before the string does.
  bool copy_string(std::string& json, Level& level) {
    size_t end = at_ + 1;
    while (end < text_.size() && text_[end] != '"' && text_[end] != '\n') end += text_[end] == '\\' ? 2 : 1;
    if (end >= text_.size() || text_[end] != '"') return false;
    const std::string_view quoted = text_.substr(at_, end + 1 - at_);
    at_ = end + 1;
    if (skip_spaces(rest()).starts_with(':') && !level.keys.insert(quoted).second)
      throw fault(fmt::format("the key {} stands twice in one object", shorten(quoted, 200)));
    json += quoted;
    return true;
  }

  // Python and Google Benchmark write these, which JSON has no word for.
  bool copy_non_finite(std::string& json) {
    for (const std::string_view word :
         {"NaN", "-NaN", "nan", "-nan", "Infinity", "-Infinity", "inf", "-inf"}) {
      if (!rest().starts_with(word)) continue;
      at_ += word.size();
      json += word.ends_with('N') || word.ends_with('n') ? "null"
              : word.starts_with('-')                    ? "\"-inf\""
                                                         : "\"inf\"";
      notes_.insert("a value that is not a finite number is absent");
      return true;
    }
    return false;
  }

  // The text of one value, without the debris of pasting.
  struct Copy {
    std::string json;
    size_t whole_rows = 0;                           // where the last finished item of an outermost list ends
    std::optional<std::pair<int, const char*>> cut;  // the line and the cause, if the value does not end
  };

  // Of a list that is cut off, returns the rows before the cut. Of any other value that is, nothing.
  std::optional<Json> read_or_salvage() {
    const int first_line = line_;
    const size_t line_end = at_ + rest_of_line().size();
    const bool is_json_line = rest().starts_with("{\"");
    Copy copy = copy_value();
    if (copy.cut) {
      search_.report_damage(copy.cut->first, copy.cut->second);
      // In JSON Lines the next line starts anew. Elsewhere there is no telling where the next value starts.
      const bool goes_on = is_json_line && skip_spaces(text_.substr(line_end)).starts_with("{\"") &&
                           search_.damaged < kMostCutLines;
      if (!goes_on && skip_spaces(rest()).find('\n') != std::string_view::npos)
        notes_.insert(fmt::format("read nothing after line {}", line_));
      at_ = goes_on ? line_end : text_.size();
      line_ = first_line;
      if (copy.whole_rows == 0) return std::nullopt;
      copy.json = copy.json.substr(0, copy.whole_rows) + "]";
    }
    return with_context(fmt::format("{}: in the JSON that starts there", Place{file_, first_line}.text()),
                        [&] { return parse_json(copy.json); });
  }

  Copy copy_value() {
    const int first_line = line_;
    Copy copy;
    std::string& json = copy.json;
    std::vector<Level> levels;
    do {
      if (rest().empty()) {
        copy.cut = {first_line, "the JSON that starts here never ends; is the file cut off?"};
        break;
      }
      const char c = text_[at_];
      if (c == '"') {
        if (copy_string(json, levels.back())) continue;
        copy.cut = {line_, "a quote is never closed; is the file cut off?"};
        break;
      }
      if (!is_decimal_digit(c) && c != ' ' && copy_non_finite(json)) continue;
      if (c == '}' || c == ']') {
        if (levels.back().numbered) drop_closing_number(json);
        levels.pop_back();
      }
      json += text_[at_++];
      if (c == '}' && levels.size() == 1 && json.starts_with('[')) copy.whole_rows = json.size();
      if (c == '{' || c == '[') {
        if (levels.size() == kMaxJsonDepth)
          throw fault(fmt::format("JSON is nested deeper than the limit of {}", kMaxJsonDepth));
        levels.push_back({take_line_number()});
      } else if (c == ',' && levels.back().numbered) {
        take_line_number();
      } else if (c == '\n' || (!levels.empty() && (c == '}' || c == ']'))) {
        // A tool that ends a row with no line break has its next log line run into it.
        line_ += static_cast<int>(c == '\n');
        if (rest().empty() || std::isalpha(static_cast<unsigned char>(rest().front())) == 0 ||
            !is_log_line(rest_of_line()))
          continue;
        at_ += rest_of_line().size();
        notes_.insert("passed over log lines inside the data");
      }
    } while (!levels.empty());
    return copy;
  }

  std::string_view text_;
  PasteSearch& search_;
  const std::string& file_;
  Notes& notes_;
  size_t at_ = 0;
  int line_ = 1;
  uint64_t next_number_ = 0;  // of the page's next line; 0 where lines have none
};

}  // namespace

std::optional<std::vector<Document>> find_json(const std::string& text, PasteSearch& search) {
  return JsonFinder(text, search).all();
}

}  // namespace nightbench
