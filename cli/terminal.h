#pragma once

// Data goes to standard output, and everything else to standard error. All of it is thread-safe.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/files.h"
#include "formats/table.h"

namespace nightbench {

// Throws if it cannot be written, so that a full disk does not pass for an empty answer.
void print(std::string_view data);
// Writes a line to standard error, with control characters escaped and secrets masked.
void tell(const std::string& line);
// As tell, with a timestamp in front, for long-running commands.
void log_line(const std::string& line);
// Writes text that needs no escaping, such as a rendered table, to standard error.
void tell_block(std::string_view text);

// A line of a list, on standard output.
void print_item(const std::string& line, TableFormat format);
// Prints the notes under a table. In Markdown they go to standard output, since that is pasted whole;
// otherwise to standard error.
void print_notes(const std::vector<std::string>& notes, TableFormat format);

// The width of prose and tables on standard error: 80 columns, or fewer on a narrow terminal.
size_t screen_width();
// The width of a table on standard output. A pipe has no limit, since programs expect one line per row.
size_t output_width();
// As tell, broken into lines of screen_width().
void tell_wrapped(const std::string& line);

// On a terminal, a bar and the text on one line that is drawn again and again. Elsewhere, the text as an
// ordinary line, every few seconds at most.
void show_progress(double share, const std::string& text);
void clear_progress();
void show_download(const std::string& name, int64_t done, int64_t total);
void show_upload(const std::string& name, int64_t done, int64_t total);

}  // namespace nightbench
