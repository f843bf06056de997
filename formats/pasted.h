#pragma once

// Finds the JSON or tables in a file that may also hold other text, such as a log. See docs/imports.md.

#include <set>
#include <string>
#include <vector>

#include "base/json.h"

namespace nightbench {

// Messages for the user on what was repaired or assumed while reading, such as an unusual encoding.
using Notes = std::set<std::string>;

// One JSON value found in the file, or one table row as a JSON object that maps headings to cell text.
struct Document {
  enum class Kind { json, csv, markdown };

  Json value;
  int line = 0;  // where the document starts in the file
  Kind kind = Kind::json;
  bool in_log_line = false;  // the JSON was part of a line of a log
};

// Returns the documents in the file's order; a table with only a header gives none. Throws an input error
// that names the line if there is no data, or if the data is cut off or ambiguous.
std::vector<Document> read_pasted(std::string_view bytes, const std::string& file, Notes& notes);

// The two searches behind read_pasted(), which first decodes the text and strips what pasting has added, such
// as borders. Each search returns nothing if the text has no data of its kind.
std::optional<std::vector<Document>> find_json(const std::string& text, const std::string& file,
                                               Notes& notes);
std::optional<std::vector<Document>> find_table(const std::vector<std::string>& lines,
                                                const std::string& file, Notes& notes);

}  // namespace nightbench
