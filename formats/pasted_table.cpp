// The CSV and printed tables of llama.cpp's tools, among other text and other tables.

#include <algorithm>
#include <array>
#include <cctype>

#include "formats/cells.h"
#include "formats/llama_log.h"
#include "formats/pasted.h"

namespace nightbench {
namespace {

using Cells = std::vector<std::string>;

// Nothing if a quote is left open.
std::optional<Cells> csv_cells(std::string_view line, char separator) {
  Cells cells(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (quoted && line.substr(at).starts_with("\"\"")) {
      cells.back() += line[++at];
    } else if (line[at] == '"' && (quoted || trim(cells.back()).empty())) {
      quoted = !quoted;
    } else if (line[at] == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return quoted ? std::nullopt : std::optional(cells);
}

std::string without_emphasis(std::string_view cell) {
  cell = trim(cell);
  while (cell.size() > 2 && cell.front() == cell.back() && (cell.front() == '*' || cell.front() == '`'))
    cell = cell.substr(1, cell.size() - 2);
  return std::string(cell);
}

// Markdown does not need the bars at a row's ends.
Cells markdown_cells(std::string_view line) {
  line = trim(line);
  if (line.starts_with('|')) line.remove_prefix(1);
  if (line.ends_with('|')) line.remove_suffix(1);
  Cells cells(1);
  for (size_t at = 0; at < line.size(); ++at) {
    if (line.substr(at).starts_with("\\|")) {
      cells.back() += line[++at];
    } else if (line[at] == '|') {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  return mapped(cells, without_emphasis);
}

bool is_markdown_rule(std::string_view line) {
  return line.find('|') != std::string_view::npos && line.find('-') != std::string_view::npos &&
         line.find_first_not_of("|-: \t") == std::string_view::npos;
}

// And not one with a line number, a time stamp or a border in front.
bool is_column_name(std::string_view name) {
  return lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_ /") == std::string::npos &&
         name.find_first_of("0123456789") != 0;
}

bool is_test_label(std::string_view cell) {
  return (cell.starts_with("pp") || cell.starts_with("tg")) &&
         is_all_digits(trim(cell.substr(2)).substr(0, 1));
}

bool is_total_row(const Cells& cells) {
  const auto first = std::ranges::find_if(cells, [](const std::string& cell) { return !cell.empty(); });
  if (first == cells.end()) return false;
  return is_any_of(lowercase(first->substr(0, first->find(':'))), "total", "totals", "grand total",
                   "subtotal", "sum", "average", "mean");
}

struct TableHeader {
  enum class Of { csv, llama_bench, batched_bench };  // llama-sweep-bench's is like llama-batched-bench's

  static std::optional<TableHeader> in(const std::string& line);
  size_t column(std::string_view name) const {
    return static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  }
  bool has(std::string_view name) const { return column(name) < names.size(); }

  Cells names;
  char separator = '|';
  bool has_borders = false;
  Of tool = Of::csv;
};

std::optional<TableHeader> TableHeader::in(const std::string& line) {
  const std::string lower = lowercase(line);
  if (lower.find("avg_ts") == std::string::npos && lower.find("t/s") == std::string::npos)
    return std::nullopt;
  for (const char separator : {'|', ',', ';', '\t'}) {
    TableHeader header{
        separator == '|' ? markdown_cells(lower) : csv_cells(lower, separator).value_or(Cells(1)), separator,
        separator == '|' && trim(line).starts_with('|')};
    if (!header.has_borders && !is_column_name(header.names.front())) continue;
    if (header.has("test") && std::ranges::count(header.names, "t/s") == 1) {
      header.tool = Of::llama_bench;
      // A column that someone added keeps its spelling.
      if (separator == '|' && std::ranges::count(markdown_cells(line), "test") > 0 &&
          std::ranges::count(markdown_cells(line), "t/s") > 0)
        header.names = markdown_cells(line);
    } else if (header.has("pp") && header.has("tg") && header.has("s_pp t/s") && header.has("s_tg t/s")) {
      header.tool = Of::batched_bench;
    } else if (!header.has("avg_ts") || header.names.size() < 3 || separator == '|') {
      continue;
    }
    return header;
  }
  return std::nullopt;
}

class TableFinder {
 public:
  explicit TableFinder(PasteSearch& search) : search_(search) {}

  std::optional<std::vector<Document>> all(const std::vector<std::string>& lines) && {
    for (size_t at = 0; at < lines.size(); ++at) {
      line_ = static_cast<int>(at) + 1;
      const std::string& line = lines[at];
      if (line.find('|') == std::string::npos) other_width_ = 0;
      if (trim(line).empty()) continue;
      const bool is_heading = at + 1 < lines.size() && is_markdown_rule(lines[at + 1]);
      search_.lines_taken += static_cast<size_t>(take(line, is_heading));
    }
    if (section_ == 0) return std::nullopt;
    for (const int line : headless_)
      search_.report_damage(line, "this row of a table has no header above it");
    if (other_tables_ > 0)
      search_.notes.insert(fmt::format("passed over {} that none of llama.cpp's benchmarks printed",
                                       counted(other_tables_, "table")));
    return std::move(rows_);
  }

 private:
  bool take(const std::string& line, bool is_heading) {
    if (take_header(line) || take_footer(trim(line)) || take_log_line(line)) return true;
    if (header_ && header_->separator != '|') return take_csv_row(line);
    if (line.find('|') == std::string::npos) return false;
    if (is_markdown_rule(line)) {
      if (other_width_ == 0) last_table_line_ = line_;
      return other_width_ == 0;
    }
    const Cells cells = markdown_cells(line);
    if (cells.size() == other_width_) return false;
    if (is_heading && !looks_like_row(cells)) {
      ++other_tables_;
      other_width_ = cells.size();
      // SYCL prints a table of devices below the header, and the rows go on after it.
      if (header_ && cells.size() == header_->names.size()) header_.reset();
      return false;
    }
    if (header_) return take_markdown_row(trim(line), cells);
    if (trim(line).starts_with('|') && line.find("±") != std::string::npos) headless_.push_back(line_);
    return false;
  }

  bool take_header(const std::string& line) {
    auto header = TableHeader::in(line);
    if (!header) return false;
    if (header->names.size() > 1000)
      throw error_at({search_.file, line_}, "the table has more than the limit of 1000 columns");
    for (const std::string& name : header->names) {
      if (!name.empty() && std::ranges::count(header->names, name) > 1)
        throw error_at({search_.file, line_}, "the table has two columns called {}", shorten(name, 80));
    }
    if (header->separator == ';' || header->separator == '\t')
      search_.notes.insert(
          fmt::format("read {} as the separator", header->separator == ';' ? "';'" : "a tab"));
    header_ = std::move(header);
    other_width_ = 0;
    start_section();
    return true;
  }

  // A table may be from another machine than the one before, so it inherits nothing of that one's log.
  void start_section() {
    signed_rows_ = rows_.size();
    section_ = line_;
    if (!log_is_new_) log_ = {};
  }

  bool take_log_line(const std::string& line) {
    if (!log_.read(line)) return false;
    if (!log_is_new_) {
      log_ = {};
      log_.read(line);
    }
    log_is_new_ = true;
    return true;
  }

  // "build: 2739a71e (4461)" speaks for the table above it, unless another run's log is between them.
  bool take_footer(std::string_view line) {
    const Cells words = split(line, ' ');
    if (words.size() != 3 || words[0] != "build:" || !words[2].starts_with('(') || !words[2].ends_with(')'))
      return false;
    for (size_t row = signed_rows_; row < rows_.size() && !log_is_new_; ++row) {
      if (!rows_[row].value.contains("t/s")) continue;
      rows_[row].value["build_commit"] = words[1];
      rows_[row].value["build_number"] = words[2].substr(1, words[2].size() - 2);
    }
    if (section_ != 0) start_section();
    return true;
  }

  bool looks_like_row(const Cells& cells) const {
    if (header_ && header_->tool == TableHeader::Of::batched_bench)
      return std::ranges::count_if(cells, is_all_digits) > 1;
    return std::ranges::any_of(cells,
                               [](const std::string& cell) {
                                 return cell.find("±") != std::string::npos &&
                                        is_all_digits(cell.substr(0, 1));
                               }) ||
           (cells.size() > 1 && std::ranges::count_if(cells, is_test_label) == 1);
  }

  bool fits_header(const Cells& cells) const {
    if (cells.size() < header_->names.size()) return false;
    if (header_->tool == TableHeader::Of::batched_bench)
      return std::ranges::all_of(std::array{"pp", "s_pp t/s", "s_tg t/s"}, [&](const char* name) {
        const std::string& cell = cells[header_->column(name)];
        return is_all_digits(cell.substr(0, 1)) || is_any_of(cell, "nan", "-nan", "inf");
      });
    const std::string& label = cells[header_->column("test")];
    return is_test_label(label) && label.find_first_not_of("ptgd0123456789 @+") == std::string::npos &&
           split_deviation(cells[header_->column("t/s")]);
  }

  // llama-bench does not escape the bars of a regular expression under `ot`.
  Cells with_whole_expression(Cells cells) const {
    if (!header_->has("ot") || cells.size() <= header_->names.size()) return cells;
    const auto first = cells.begin() + static_cast<std::ptrdiff_t>(header_->column("ot"));
    const auto end = first + static_cast<std::ptrdiff_t>(cells.size() - header_->names.size()) + 1;
    *first = join({first, end}, "|");
    cells.erase(first + 1, end);
    return cells;
  }

  bool take_markdown_row(std::string_view line, const Cells& written) {
    if (take_total_row(written)) return true;
    Cells cells = with_whole_expression(written);
    if (!fits_header(cells)) cells = written;
    const size_t width = header_->names.size();
    // A remark, or the next line of a log, may follow the last bar.
    const bool has_remark = cells.size() > width && !line.ends_with('|') && fits_header(cells);
    // What is left of a row that was cut off early shows only by its place.
    const bool is_next_row = line.starts_with('|') && !cells.front().empty() && line_ == last_table_line_ + 1;
    if (!looks_like_row(cells) && !is_next_row) return false;
    last_table_line_ = line_;
    if (header_->has_borders && !line.starts_with('|')) {
      search_.report_damage(line_, "this row of the table has lost its start, or other text has run into it");
    } else if (header_->has_borders && !line.ends_with('|') && !has_remark) {
      search_.report_damage(line_, "this row of the table is cut off");
    } else {
      if (has_remark) cells.resize(width);
      add_row(std::move(cells));
    }
    return true;
  }

  bool take_total_row(const Cells& cells) {
    // In any language, a spreadsheet's totals leave the columns of text empty.
    const size_t model = header_->column("model_type");
    const bool is_total = is_total_row(cells) || (cells.size() == header_->names.size() &&
                                                  model < cells.size() && cells[model].empty());
    if (is_total) search_.notes.insert("passed over a row of totals");
    return is_total;
  }

  bool take_csv_row(const std::string& line) {
    const auto cells = csv_cells(line, header_->separator);
    if (!cells) {
      if (line.starts_with('"'))
        search_.report_damage(line_, "a quote in this row of the table is never closed; is it cut off?");
      return line.starts_with('"');
    }
    const auto filled = std::ranges::count_if(*cells, [](const std::string& cell) { return !cell.empty(); });
    if (filled == 0 || (filled > 1 && take_total_row(*cells))) return true;
    // A log line has a comma or two, and a spreadsheet pads a title with empty cells.
    const std::string& first = cells->front();
    const bool starts_as_row =
        (filled > 1 && line.find(std::string{'"', header_->separator}) != std::string::npos) ||
        (first.size() >= 4 && is_hex(first, first.size()));
    if (!starts_as_row && (filled < 2 || 2 * cells->size() < header_->names.size())) return false;
    if (header_->tool != TableHeader::Of::csv && !looks_like_row(*cells)) return false;
    add_row(*cells);
    return true;
  }

  void add_row(Cells cells) {
    const Cells& names = header_->names;
    const bool is_csv = header_->tool == TableHeader::Of::csv;
    while (cells.size() > names.size() && cells.back().empty()) cells.pop_back();
    if (cells.size() != names.size()) {
      search_.report_damage(line_, fmt::format("this row has {}, and the table's header has {}",
                                               counted(cells.size(), "cell"), names.size()));
      return;
    }
    if (!is_csv && !fits_header(cells)) {
      search_.report_damage(line_,
                            "this row does not have one test and one rate, as the table's header says");
      return;
    }
    Json row = header_->tool == TableHeader::Of::batched_bench ? log_.settings() : Json::object();
    const std::string gpus = log_.gpus(header_->has("backend") ? cells[header_->column("backend")] : "");
    if (!is_csv && !gpus.empty()) row["gpu_info"] = gpus;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!names[i].empty()) row[names[i]] = cells[i];
    }
    rows_.push_back(
        {std::move(row), line_, is_csv ? Document::Kind::csv : Document::Kind::table, false, section_});
    log_is_new_ = false;
  }

  PasteSearch& search_;
  int line_ = 0;
  int last_table_line_ = -1;  // of the last Markdown row or rule
  int section_ = 0;           // 0 before the first header
  std::optional<TableHeader> header_;
  size_t other_width_ = 0;  // the cells in a row of the other table that is being passed over
  size_t other_tables_ = 0;
  LlamaLog log_;
  bool log_is_new_ = false;  // no row has come since
  std::vector<int> headless_;
  std::vector<Document> rows_;
  size_t signed_rows_ = 0;
};

}  // namespace

std::optional<std::vector<Document>> find_table(const std::vector<std::string>& lines, PasteSearch& search) {
  return TableFinder(search).all(lines);
}

}  // namespace nightbench
