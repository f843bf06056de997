#pragma once

// Finds the data in a file that may also hold other text, such as a log. See docs/imports.md.

#include <set>
#include <string>
#include <vector>

#include "base/json.h"

namespace nightbench {

// Messages for the user on what was repaired or assumed while reading, such as an unusual encoding.
using Notes = std::set<std::string>;

// One JSON value found in the file, or printed text as a JSON object that maps its labels to their text.
struct Document {
  enum class Kind {
    json,
    csv,              // a row under the field names of a tool's JSON
    table,            // a row under the headings that a tool prints for people
    serving_summary,  // the lines under "Serving Benchmark Result"
    mlx_trials,       // what mlx-lm's benchmark prints: `settings`, a list of `trials`, and `averages`
  };

  Json value;
  int line = 0;  // where the document starts in the file
  Kind kind = Kind::json;
  bool in_log_line = false;  // the JSON was part of a line of a log
  int section = 0;  // the line at which its table, summary, list or unbroken series of JSON values starts
};

// What becomes of a row that is cut off or garbled.
enum class Damage { refuse, pass_over };
// The note on a file of which some was passed over.
inline constexpr const char* kReadInPart = "it is damaged or cut off, so only its whole rows are imported";

// Returns the documents in the file's order; a table with only a header gives none. Throws an input error
// that names the line if there is no whole row, or if the data is ambiguous.
std::vector<Document> read_pasted(std::string_view bytes, const std::string& file, Notes& notes,
                                  Damage damage = Damage::refuse);

// One search through a file's text, and what it has to tell the user.
struct PasteSearch {
  // Throws an input error, unless damage is passed over.
  void report_damage(int line, const std::string& cause);

  std::string file;
  Damage damage = Damage::refuse;
  Notes notes{};
  size_t damaged = 0;
  size_t lines_taken = 0;  // by tables and summaries
};

// The searches behind read_pasted(), which first decodes the text and strips what pasting has added, such as
// borders. Each returns nothing if the text has no data of its kind.
std::optional<std::vector<Document>> find_json(const std::string& text, PasteSearch& search);
std::optional<std::vector<Document>> find_table(const std::vector<std::string>& lines, PasteSearch& search);
std::vector<Document> find_summaries(const std::vector<std::string>& lines, PasteSearch& search);

void replace_all(std::string& text, std::string_view from, std::string_view to);

// Reads "a=1, b = 2." as an object of texts. It is empty if any item is of another form.
Json assignments_in(std::string_view text);

}  // namespace nightbench
