#include "formats/table.h"

#include <algorithm>

#include "base/json.h"

namespace nightbench {
namespace {

std::string cell_text(const Cell& cell) { return cell.value ? cell.value->spelled() : ""; }

std::string one_line(const std::string& heading) { return join(split(heading, '\n'), " "); }

using CellRows = LazyList<std::vector<Cell>>;

void write_json_table(const std::vector<std::string>& columns, const CellRows& rows, const TextSink& sink) {
  std::vector<std::string> keys;
  for (const std::string& column : columns) {
    // A query may name two columns alike, and neither may be lost.
    std::string key = to_json_text(one_line(column));
    for (int copy = 2; std::ranges::count(keys, key) > 0; ++copy)
      key = to_json_text(fmt::format("{}_{}", one_line(column), copy));
    keys.push_back(key);
  }
  sink("[");
  for (bool first = true; const std::vector<Cell>& row : rows) {
    std::string out = std::exchange(first, false) ? "\n{" : ",\n{";
    for (size_t i = 0; i < row.size(); ++i) {
      out += fmt::format("{}{}:{}", i == 0 ? "" : ",", keys[i],
                         row[i].is_json ? cell_text(row[i]) : to_json_text(row[i].value));
    }
    sink(terminal_safe_json(out + '}'));
  }
  sink(rows.empty() ? "]\n" : "\n]\n");
}

std::string csv_field(const Cell& cell) {
  std::string text = printable(cell_text(cell), Lines::keep);
  const size_t first = text.find_first_not_of(" \t\n");
  if (cell.value && cell.value->is_text() && first != std::string::npos &&
      std::string_view("=+-@").find(text[first]) != std::string_view::npos) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",;\"\n\t") == std::string::npos) return text;
  return '"' + join(split(text, '"'), "\"\"") + '"';
}

Params parameters_in(const Cell& cell) {
  return cell.is_json && cell_text(cell).starts_with('{') ? from_json_text<Params>(cell_text(cell))
                                                          : Params();
}

// Adds `params.NAME` for each parameter in the JSON of `params`, and likewise for `base_params`.
void write_csv_table(std::vector<std::string> columns, const CellRows& rows, const TextSink& sink) {
  std::map<size_t, std::map<std::string, size_t>> places;  // by the column of the JSON, and the parameter
  for (size_t column = 0, end = columns.size(); column < end; ++column) {
    const std::string heading = columns[column];
    if (!is_any_of(heading, "params", "base_params")) continue;
    for (const std::vector<Cell>& row : rows) {
      for (const auto& entry : parameters_in(row[column])) {
        if (places[column].emplace(entry.first, columns.size()).second)
          columns.push_back(fmt::format("{}.{}", heading, entry.first));
      }
    }
  }
  std::string headings;
  for (const std::string& column : columns)
    headings += (headings.empty() ? "" : ",") + csv_field(one_line(column));
  sink(headings + '\n');
  for (std::vector<Cell> row : rows) {
    row.resize(columns.size());
    for (const auto& [column, place] : places) {
      for (const auto& [name, value] : parameters_in(row[column])) row[place.at(name)] = value;
    }
    sink(csv_line(row));
  }
}

std::vector<bool> right_aligned(size_t columns, const CellRows& rows) {
  std::vector<bool> right(columns, !rows.empty());
  for (const std::vector<Cell>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].value && !row[i].value->is_number() && !row[i].is_figure) right[i] = false;
    }
  }
  return right;
}

void write_markdown_table(const std::vector<std::string>& columns, const CellRows& rows,
                          const TextSink& sink) {
  std::string out = "|";
  for (const std::string& column : columns) out += " " + markdown_text(one_line(column)) + " |";
  out += "\n|";
  for (const bool right : right_aligned(columns.size(), rows)) out += right ? "---:|" : "---|";
  sink(out + "\n");
  for (const std::vector<Cell>& row : rows) {
    out = "|";
    for (const Cell& cell : row)
      out += " " + (cell.is_figure ? cell_text(cell) : markdown_text(cell_text(cell))) + " |";
    sink(out + "\n");
  }
}

void write_aligned_table(const std::vector<std::string>& columns, const CellRows& rows,
                         const TextSink& sink) {
  using Line = std::vector<std::string>;
  const size_t count = columns.size();
  std::vector<Line> headings;
  for (size_t i = 0; i < count; ++i) {
    const std::vector<std::string> heading = split(columns[i], '\n');
    headings.resize(std::max(headings.size(), heading.size()), Line(count));
    for (size_t line = 0; line < heading.size(); ++line) headings[line][i] = printable(heading[line]);
  }
  const auto visit_lines = [&](const auto& visit) {
    std::ranges::for_each(headings, visit);
    for (const std::vector<Cell>& row : rows)
      visit(mapped(row, [](const Cell& cell) { return printable(cell_text(cell)); }));
  };
  std::vector<size_t> widths(count);
  visit_lines([&](const Line& line) {
    for (size_t i = 0; i < count; ++i) widths[i] = std::max(widths[i], display_width(line[i]));
  });
  const std::vector<bool> right = right_aligned(count, rows);
  visit_lines([&](const Line& line) {
    std::string text;
    for (size_t i = 0; i < count; ++i) {
      const std::string padding(widths[i] - display_width(line[i]), ' ');
      text += (right[i] ? padding + line[i] : line[i] + padding) + "  ";
    }
    sink(text.substr(0, text.find_last_not_of(' ') + 1) + "\n");
  });
}

// Nothing if it is wider.
std::optional<std::string> render_columns(const Table& table, size_t keys, size_t first, size_t end,
                                          size_t width) {
  const auto chosen = [&]<class T>(const std::vector<T>& all) {
    std::vector<T> some;
    for (size_t i = 0; i < end; ++i) {
      if (i < keys || i >= first) some.push_back(all[i]);
    }
    return some;
  };
  Table part{chosen(table.columns), {}};
  std::ranges::transform(table.rows, std::back_inserter(part.rows), chosen);
  const std::string text = render(part, TableFormat::table);
  const auto fits = [&](const std::string& line) { return display_width(line) <= width; };
  return std::ranges::all_of(split(text, '\n'), fits) ? std::optional(text) : std::nullopt;
}

std::string render_paragraphs(const Table& table, size_t keys, size_t width) {
  std::string out;
  for (const std::vector<Cell>& row : table.rows) {
    std::vector<std::string> title;
    std::string lines;
    for (size_t i = 0; i < row.size(); ++i) {
      if (cell_text(row[i]).empty()) continue;
      if (i < keys) {
        title.push_back(table.columns[i] + "=" + cell_text(row[i]));
      } else {
        lines += wrapped(printable("  " + one_line(table.columns[i]) + ": " + cell_text(row[i])), width);
      }
    }
    out += (title.empty() ? "" : wrapped(printable(join(title, " ")), width)) + lines;
  }
  return out;
}

}  // namespace

std::string render_within(const Table& table, size_t keys, size_t width) {
  const size_t count = table.columns.size();
  if (auto whole = render_columns(table, keys, keys, count, width)) return std::move(*whole);
  std::vector<std::string> parts;
  for (size_t first = keys, end = keys; first < count; first = end) {
    std::string& part = parts.emplace_back();
    for (; end < count; ++end) {
      const auto wider = render_columns(table, keys, first, end + 1, width);
      if (!wider) break;
      part = *wider;
    }
    if (end == first) return render_paragraphs(table, keys, width);
  }
  return parts.empty() ? render_paragraphs(table, keys, width) : join(parts, "\n");
}

std::string markdown_text(std::string_view text) {
  std::string out;
  const std::string safe = printable(text);
  for (size_t at = 0; at < safe.size(); ++at) {
    // Markdown leaves an underscore inside a word alone, and parameter names are full of them.
    const auto in_word = [&](size_t i) {
      return i < safe.size() && std::isalnum(static_cast<unsigned char>(safe[i])) != 0;
    };
    const bool harmless = safe[at] == '_' && in_word(at - 1) && in_word(at + 1);
    if (!harmless && std::string_view("\\`*_[]<>|~&$").find(safe[at]) != std::string_view::npos) out += '\\';
    out += safe[at];
  }
  return out;
}

std::string csv_line(const std::vector<Cell>& row) {
  std::string out;
  for (size_t i = 0; i < row.size(); ++i) out += (i == 0 ? "" : ",") + csv_field(row[i]);
  return out + "\n";
}

Cell Cell::nested(std::string json) {
  Cell cell(std::move(json));
  cell.is_json = true;
  return cell;
}

Cell Cell::figure(std::string text) {
  Cell cell(std::move(text));
  cell.is_figure = true;
  return cell;
}

void write_table(const std::vector<std::string>& columns, const LazyList<std::vector<Cell>>& rows,
                 TableFormat format, const TextSink& sink) {
  switch (format) {
    case TableFormat::json: write_json_table(columns, rows, sink); break;
    case TableFormat::csv: write_csv_table(columns, rows, sink); break;
    case TableFormat::markdown: write_markdown_table(columns, rows, sink); break;
    case TableFormat::table: write_aligned_table(columns, rows, sink); break;
  }
}

std::string render(const Table& table, TableFormat format) {
  std::string text;
  write_table(table.columns, table.rows, format, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace nightbench
