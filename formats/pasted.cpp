// The layers that copying puts around text, and taking them off one by one until there is data.

#include "formats/pasted.h"

#include <algorithm>
#include <array>

#include "base/clock.h"

namespace nightbench {
namespace {

using TextLines = std::vector<std::string>;

constexpr std::string_view kDigits = "0123456789";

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
    replace_all(line, "\u202F", " ");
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

// Searches the text at each stage of stripping, and keeps the first reading that has the most printed
// results. One table may be quoted and the next not, so the first reading that works may not be whole.
class PasteReader {
 public:
  explicit PasteReader(const std::string& file) : file_(file) {}

  void attempt(const TextLines& lines, Damage damage, const Notes& stripped) {
    try {
      PasteSearch search{file_, damage, stripped};
      auto documents = find_all(lines, search);
      if (!documents || (documents->empty() && search.damaged > 0)) return;
      refusal_.reset();
      if (best_ && printed_in(*documents) <= printed_in(*best_)) return;
      best_ = std::move(documents);
      notes_ = std::move(search.notes);
    } catch (const Error& error) {
      refusal_ = error.what();  // with fewer layers left, it is nearer to the cause
    }
  }

  bool has_reading() const { return best_.has_value(); }
  bool has_table() const { return has_table_; }
  bool was_refused() const { return refusal_.has_value(); }

  std::vector<Document> reading(Notes& notes) && {
    if (!best_ && refusal_) throw Error(Fault::input, *refusal_);
    if (!best_) throw error_at({file_}, "it has no JSON, and no table or summary of a known benchmark");
    notes.merge(notes_);
    return std::move(*best_);
  }

 private:
  static std::ptrdiff_t printed_in(const std::vector<Document>& documents) {
    return std::ssize(documents) - std::ranges::count(documents, Document::Kind::json, &Document::kind);
  }

  std::optional<std::vector<Document>> find_all(const TextLines& lines, PasteSearch& search) {
    has_table_ = true;  // also if the search throws
    auto table = find_table(lines, search);
    has_table_ = table.has_value();
    std::vector<Document> documents = find_summaries(lines, search);
    if (!table && documents.empty()) return find_json(join(lines, "\n"), search);

    if (table) std::ranges::move(*table, std::back_inserter(documents));
    const auto filled = static_cast<size_t>(
        std::ranges::count_if(lines, [](const std::string& line) { return !trim(line).empty(); }));
    if (filled > search.lines_taken)
      search.notes.insert("passed over " + counted(filled - search.lines_taken, "line") +
                          " of text around the data");
    std::ranges::move(json_beside_tables(lines), std::back_inserter(documents));
    std::ranges::stable_sort(documents, {}, &Document::line);
    return documents;
  }

  // What only looks like JSON there is text like any other.
  std::vector<Document> json_beside_tables(const TextLines& lines) const {
    try {
      PasteSearch search{file_};
      return find_json(join(lines, "\n"), search).value_or(std::vector<Document>());
    } catch (const Error&) {
      return {};
    }
  }

  const std::string& file_;
  std::optional<std::vector<Document>> best_;
  Notes notes_;
  bool has_table_ = false;
  std::optional<std::string> refusal_;
};

}  // namespace

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string out;
  size_t at = 0;
  for (size_t found = text.find(from); found != std::string::npos; found = text.find(from, at)) {
    out.append(text, at, found - at).append(to);
    at = found + from.size();
  }
  if (at > 0) text = out.append(text, at);
}

Json assignments_in(std::string_view text) {
  text = trim(text);
  if (text.ends_with('.')) text.remove_suffix(1);
  Json all = Json::object();
  for (const std::string& item : split(text, ',')) {
    const std::vector<std::string> sides = split(item, '=');
    if (sides.size() != 2 || trim(sides[0]).empty() || trim(sides[1]).empty()) return Json::object();
    all[std::string(trim(sides[0]))] = trim(sides[1]);
  }
  return all;
}

void PasteSearch::report_damage(int line, const std::string& cause) {
  constexpr size_t kMostNamed = 5;  // since every result keeps the notes
  if (damage == Damage::refuse) throw error_at({file, line}, "{}", cause);
  notes.insert(kReadInPart);
  if (++damaged <= kMostNamed) notes.insert(fmt::format("line {}: {}", line, cause));
}

std::vector<Document> read_pasted(std::string_view bytes, const std::string& file, Notes& notes,
                                  Damage damage) {
  TextLines lines = split(decode_text(bytes, file), '\n');
  note_encoding(bytes, notes);
  PasteReader reader(file);
  Notes stripped;
  reader.attempt(lines, Damage::refuse, stripped);
  for (const Layer& layer : kLayers) {
    // These may take off a part of the data, so they are a last resort.
    if (reader.has_reading() && (layer.strip == strip_line_numbers || layer.strip == strip_borders)) break;
    TextLines inner = lines;
    layer.strip(inner);
    if (inner == lines) continue;
    // What is wrong with a table of its own is no fault of its borders.
    if (layer.strip == strip_borders && reader.has_table()) break;
    lines = std::move(inner);
    stripped.insert(fmt::format("removed {}", layer.name));
    reader.attempt(lines, Damage::refuse, stripped);
  }
  // Only now, since a row that looks damaged may be whole under one of the layers.
  if (damage == Damage::pass_over && reader.was_refused()) reader.attempt(lines, damage, stripped);
  if (std::ranges::all_of(lines, [](const std::string& line) { return trim(line).empty(); }) &&
      !reader.was_refused())
    throw error_at({file}, "the file is empty");
  return std::move(reader).reading(notes);
}

}  // namespace nightbench
