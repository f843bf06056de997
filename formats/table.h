#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lazy_list.h"
#include "base/names.h"
#include "base/value.h"

namespace nightbench {

NIGHTBENCH_ENUM(TableFormat, table, json, csv, markdown)

// People read a table or Markdown; programs read JSON or CSV, and get exact values in stored units.
inline bool is_for_people(TableFormat format) {
  return format == TableFormat::table || format == TableFormat::markdown;
}

struct Cell {
  Cell() = default;  // null
  template <class T>
    requires std::is_constructible_v<Value, T>
  Cell(T plain) : value(Value(std::move(plain))) {}
  template <class T>
  Cell(const std::optional<T>& maybe) : value(maybe) {}
  Cell(size_t count) : value(static_cast<int64_t>(count)) {}

  // Null when empty.
  static Cell text(const std::string& text) { return text.empty() ? Cell() : Cell(text); }
  // The ends of an interval; null if there is none.
  static Cell low(const auto& interval) { return interval ? Cell(interval->low) : Cell(); }
  static Cell high(const auto& interval) { return interval ? Cell(interval->high) : Cell(); }
  // An object or a list, which JSON nests and the other formats show as text.
  static Cell nested(std::string json);
  // A number, or text that lines up like one.
  static Cell figure(std::string text);

  std::optional<Value> value;
  bool is_json = false;
  bool is_figure = false;
  NIGHTBENCH_FIELDS(value, is_json, is_figure)
};

struct Table {
  std::vector<std::string> columns;  // a line break makes a second line of the heading
  std::vector<std::vector<Cell>> rows;
};

// Escapes Markdown's markup and control characters.
std::string markdown_text(std::string_view text);

// Cells are escaped in every format: control characters cannot steer a terminal, markup is escaped in
// Markdown, and a CSV cell that a spreadsheet would take for a formula gets an apostrophe in front.
std::string render(const Table& table, TableFormat format);
using TextSink = std::function<void(std::string_view)>;
// Like render(), a row at a time. It may go through the rows more than once.
void write_table(const std::vector<std::string>& columns, const LazyList<std::vector<Cell>>& rows,
                 TableFormat format, const TextSink& sink);
// Renders as TableFormat::table, within `width` columns. A table that is too wide is split into several that
// each repeat the first `keys` columns. If that does not help, each row becomes a paragraph.
std::string render_within(const Table& table, size_t keys, size_t width);
// One more row of a table that was rendered as CSV.
std::string csv_line(const std::vector<Cell>& row);

}  // namespace nightbench
