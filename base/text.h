#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ranges.h"

namespace nightbench {

// Receives one line about what a long-running part is doing. The command line decides where it goes.
using Notice = std::function<void(const std::string&)>;

// Whether `word` equals any of the others.
bool is_any_of(std::string_view word, const auto&... others) { return ((word == others) || ...); }

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
bool is_hex(std::string_view text, size_t digits);

// "1 job", "2 jobs".
std::string counted(size_t count, std::string_view noun);

// The offset of the first byte that is not part of well-formed UTF-8.
std::optional<size_t> find_invalid_utf8(std::string_view text);
// Replaces each ill-formed byte, and each NUL, with U+FFFD.
std::string repair_utf8(std::string_view text);
// Text as editors save it (UTF-8 or UTF-16, byte-order mark, CRLF or CR) as UTF-8 with LF.
// Throws, naming `file` and the line, when it is in no such encoding.
std::string decode_text(std::string_view bytes, const std::string& file);
// How many terminal columns the text takes.
size_t display_width(std::string_view text);
// Cuts text that is longer than `limit` bytes, between characters, and adds an ellipsis.
std::string shorten(std::string_view text, size_t limit);
// Quotes `word` so that sh reads it as a single argument.
std::string shell_quoted(const std::string& word);
// Wraps a line to `width` columns, ending each line with a line break. Continuation lines of an indented line
// get two more spaces. A word is cut only if no line could hold it.
std::string wrapped(std::string_view line, size_t width);

enum class Lines { escape, keep };
// Spells out control characters, so that the text cannot steer a terminal.
std::string printable(std::string_view text, Lines lines = Lines::escape);

// Returns the candidate that `word` is most likely a typo of, if any is close.
std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& candidates);
// "; did you mean 'batch'?", or nothing when no candidate is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);
// A suggestion if there is one, else "; expected one of: a, b".
std::string suggestion_or_list(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace nightbench
