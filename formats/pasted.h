#pragma once

// Finds the data in a file as people really save it. See docs/imports.md.

#include <set>
#include <string>
#include <vector>

#include "base/json.h"

namespace nightbench {

// What was repaired or assumed, for the user.
using Notes = std::set<std::string>;

// One JSON value, or one row of a table as an object of its cells' text.
struct Document {
  enum class Kind { json, csv, markdown };

  Json value;
  int line = 0;
  Kind kind = Kind::json;
  bool in_log_line = false;
};

// In the file's order; a table that has only its header gives none. Throws an input error that names the
// line, if there is no data, or some that is cut off or could be read in two ways.
std::vector<Document> read_pasted(std::string_view bytes, const std::string& file, Notes& notes);

// The parts of read_pasted, each for text with no more layers around it. They give nothing if there is none
// of their kind.
std::optional<std::vector<Document>> find_json(const std::string& text, const std::string& file,
                                               Notes& notes);
std::optional<std::vector<Document>> find_table(const std::vector<std::string>& lines,
                                                const std::string& file, Notes& notes);

}  // namespace nightbench
