// The layers that copying puts around text, and taking them off one by one until there is data.

#include "formats/pasted.h"

#include <algorithm>
#include <array>

#include "base/clock.h"

namespace nightbench {
namespace {

using TextLines = std::vector<std::string>;

constexpr std::string_view kDigits = "0123456789";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string out;
  size_t at = 0;
  for (size_t found = text.find(from); found != std::string::npos; found = text.find(from, at)) {
    out.append(text, at, found - at).append(to);
    at = found + from.size();
  }
  if (at > 0) text = out.append(text, at);
}

void strip_colours(TextLines& lines) {
  for (std::string& line : lines) {
    std::string plain;
    for (size_t at = 0; at < line.size(); ++at) {
      if (line.compare(at, 2, "\x1B[") == 0) {
        at = std::min(line.find_first_not_of("0123456789;?", at + 2), line.size());
      } else {
        plain += line[at];
      }
    }
    line = plain;
  }
}

void strip_hard_spaces(TextLines& lines) {
  for (std::string& line : lines) {
    replace_all(line, "\u00A0", " ");
    replace_all(line, "\u200B", "");
    replace_all(line, "\uFEFF", "");
  }
}

void strip_log_times(TextLines& lines) {
  for (std::string& line : lines) {
    const std::string_view first = std::string_view(line).substr(0, line.find(' '));
    if (first.ends_with('Z') && parse_time(first)) line.erase(0, first.size() + 1);
  }
}

void strip_quoting(TextLines& lines) {
  for (std::string& line : lines) {
    if (line.starts_with('>')) line.erase(0, line.find_first_not_of("> "));
  }
}

// A table's own rows keep theirs.
void strip_borders(TextLines& lines) {
  for (std::string& line : lines) {
    replace_all(line, "│", "|");
    std::string_view inner = trim(line);
    if (inner.starts_with("─")) line.clear();
    if (line.empty() || !inner.starts_with('|')) continue;
    inner.remove_prefix(1);
    inner = inner.substr(0, inner.find_last_not_of("| \t") + 1);
    line = inner.find_first_not_of("|-: ") == std::string_view::npos ? "" : std::string(inner);
    replace_all(line, "\\|", "|");
  }
}

std::optional<uint64_t> leading_number(std::string_view line) {
  const std::string_view digits = trim(line).substr(0, trim(line).find_first_not_of(kDigits));
  return digits.empty() || digits.size() > 9 ? std::nullopt : std::optional(std::stoull(std::string(digits)));
}

// Numbers that count up from line to line, before the text or on lines of their own. Only a number's own
// digits go, so text that starts with a digit keeps it.
void strip_line_numbers(TextLines& lines) {
  for (size_t first = 0; first < lines.size(); ++first) {
    const auto start = leading_number(lines[first]);
    if (!start) continue;
    const bool apart = trim(lines[first]) == std::to_string(*start) && first + 2 < lines.size() &&
                       trim(lines[first + 2]) == std::to_string(*start + 1);
    const size_t stride = apart ? 2 : 1;
    const auto number_at = [&](size_t line) { return std::to_string(*start + (line - first) / stride); };
    size_t end = first;
    while (end < lines.size() && trim(lines[end]).starts_with(number_at(end))) end += stride;
    // One line alone has a number only if a gap follows it.
    const bool is_set_off = trim(lines[first]).find_first_of(" \t:") == number_at(first).size();
    if (end == first || (end - first < 2 && (lines.size() > 2 || !is_set_off))) continue;
    const auto rest_of = [&](size_t line) { return trim(trim(lines[line]).substr(number_at(line).size())); };
    // A separator is one only if every line has it.
    size_t separator = 0;
    for (const char mark : {':', '|', '.'}) {
      size_t line = first;
      while (line < end && rest_of(line).starts_with(mark)) line += stride;
      if (line >= end) separator = 1;
    }
    for (size_t line = first; line < end; line += stride)
      lines[line] = std::string(rest_of(line).substr(separator));
    first = end - 1;
  }
}

struct Layer {
  const char* name;
  void (*strip)(TextLines&);
};

constexpr auto kLayers = std::to_array<Layer>({{"a terminal's colours", strip_colours},
                                               {"no-break and zero-width spaces", strip_hard_spaces},
                                               {"a log's time stamps", strip_log_times},
                                               {"the > of a quotation", strip_quoting},
                                               {"line numbers", strip_line_numbers},
                                               {"table borders", strip_borders},
                                               {"line numbers", strip_line_numbers}});

void note_encoding(std::string_view bytes, Notes& notes) {
  if (bytes.substr(0, 4).find('\0') != std::string_view::npos) notes.insert("read it as UTF-16");
  if (bytes.starts_with("\uFEFF")) notes.insert("dropped a byte-order mark");
  if (bytes.find('\r') != std::string_view::npos) notes.insert("read CRLF or CR as line ends");
}

}  // namespace

std::vector<Document> read_pasted(std::string_view bytes, const std::string& file, Notes& notes) {
  TextLines lines = split(decode_text(bytes, file), '\n');
  note_encoding(bytes, notes);
  std::optional<std::string> refusal;
  bool has_table = false;
  const auto attempt = [&]() -> std::optional<std::vector<Document>> {
    try {
      Notes found;
      has_table = true;
      auto documents = find_table(lines, file, found);
      has_table = false;
      if (!documents) documents = find_json(join(lines, "\n"), file, found);
      if (documents) notes.merge(found);
      return documents;
    } catch (const Error& error) {
      refusal = error.what();  // with fewer layers left, it is nearer to the cause
      return std::nullopt;
    }
  };
  if (auto documents = attempt()) return std::move(*documents);
  for (const Layer& layer : kLayers) {
    TextLines inner = lines;
    layer.strip(inner);
    if (inner == lines) continue;
    // What is wrong with a table of its own is no fault of its borders.
    if (layer.strip == strip_borders && has_table) break;
    lines = std::move(inner);
    notes.insert(fmt::format("removed {}", layer.name));
    if (auto documents = attempt()) return std::move(*documents);
  }
  if (refusal) throw Error(Fault::input, *refusal);
  throw error_at(
      {file}, "{}",
      trim(join(lines, "")).empty() ? "the file is empty" : "it has no JSON, and no table of llama-bench's");
}

}  // namespace nightbench
