#pragma once

// Data goes to standard output, and everything else to standard error. All of it is thread-safe.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "formats/table.h"

namespace nightbench {

// Throws if it cannot be written, so that a full disk does not pass for an empty answer.
void print(std::string_view data);
// One line for the user, with its control characters spelled out and any secret masked.
void tell(const std::string& line);
// The same with the time in front, for what runs all night.
void log_line(const std::string& line);
// Text that is safe already, such as a rendered table.
void tell_block(std::string_view text);

// A line of a list, on standard output.
void print_item(const std::string& line, TableFormat format);
// Under a table. In Markdown they are part of the output, which is pasted whole; else they go to standard
// error.
void print_notes(const std::vector<std::string>& notes, TableFormat format);

// Of prose and tables on standard error: 80, or fewer on a narrow terminal.
size_t screen_width();
// For a table on standard output. A pipe has no limit, since a program may count on one line a row.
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
