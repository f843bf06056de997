#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

// Receives one line about what a long-running part is doing. The command line decides where it goes.
using Notice = std::function<void(const std::string&)>;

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
// At most `limit` bytes and an ellipsis, cut between characters.
std::string shorten(std::string_view text, size_t limit);
// As one word of a command for sh.
std::string shell_quoted(const std::string& word);
// One line as several of at most `width` columns, each with its line break. Further lines are indented like
// the first, and by two more if that is indented. A word is cut only if no line could hold it.
std::string wrapped(std::string_view line, size_t width);

enum class Lines { escape, keep };
// Spells out control characters, so that the text cannot steer a terminal.
std::string printable(std::string_view text, Lines lines = Lines::escape);

// The candidate that `word` is most likely a typing slip of.
std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& candidates);
// "; did you mean 'batch'?", or nothing when no candidate is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);
// A suggestion if there is one, else "; expected one of: a, b".
std::string suggestion_or_list(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace nightbench
