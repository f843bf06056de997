#include "base/text.h"

#include <algorithm>
#include <cctype>
#include <cstdint>

#include <fmt/ranges.h>
#include <iconv.h>
#include <utf8proc.h>
#include "base/error.h"

namespace nightbench {
namespace {

struct Character {
  uint32_t code = 0;
  size_t size = 0;  // 0 when the bytes are ill-formed
};

Character character_at(std::string_view text, size_t at) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(&text[at]);
  if (*bytes < 0x80) return {*bytes, 1};
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(bytes, std::ssize(text.substr(at)), &code);
  return size < 0 ? Character{} : Character{static_cast<uint32_t>(code), static_cast<size_t>(size)};
}

// A byte-order mark, or else the zero half of a first ASCII character, tells UTF-16 and its order.
const char* encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == 0 && bytes[1] != 0))
    return "UTF-16BE";
  return bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[0] != 0 && bytes[1] == 0) ? "UTF-16LE"
                                                                                               : nullptr;
}

// What cannot be converted comes out as one ill-formed byte, so that the caller reports its line.
std::string converted_to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) throw errno_error("convert text from", encoding);
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  ::iconv(converter, &from, &unread, &to, &room);
  ::iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? text : text + '\xFF';
}

bool steers_terminal(uint32_t code) {
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || reorders;
}

// Edits between two words, where swapping two neighbours is one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const size_t replace = cost[i - 1][j - 1] + static_cast<size_t>(a[i - 1] != b[j - 1]);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return out;
}

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<size_t> find_invalid_utf8(std::string_view text) {
  // Nearly all text is ASCII, and a loop with no exit is vectorised.
  char bits = 0;
  for (const char c : text) bits = static_cast<char>(bits | c);
  if ((bits & 0x80) == 0) return std::nullopt;
  for (size_t at = 0; at < text.size();) {
    const size_t size = character_at(text, at).size;
    if (size == 0) return at;
    at += size;
  }
  return std::nullopt;
}

std::string repair_utf8(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  for (size_t at = 0; at < text.size();) {
    const Character c = character_at(text, at);
    out += c.code == 0 ? "\uFFFD" : text.substr(at, c.size);
    at += std::max<size_t>(c.size, 1);
  }
  return out;
}

std::string decode_text(std::string_view bytes, const std::string& file) {
  const char* encoding = encoding_of(bytes);
  const std::string utf8 =
      encoding != nullptr ? converted_to_utf8(std::string(bytes), encoding) : std::string(bytes);
  std::string text;
  text.reserve(utf8.size());
  for (size_t at = utf8.starts_with("\uFEFF") ? 3 : 0; at < utf8.size(); ++at) {
    if (utf8[at] != '\r') {
      text += utf8[at];
    } else if (at + 1 == utf8.size() || utf8[at + 1] != '\n') {
      text += '\n';
    }
  }
  const size_t bad = std::min(find_invalid_utf8(text).value_or(std::string::npos), text.find('\0'));
  if (bad != std::string::npos) {
    const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, bad), '\n');
    throw error_at({file, static_cast<int>(line)}, "byte 0x{:02x} is not UTF-8 text; save the file as UTF-8",
                   static_cast<uint8_t>(text[bad]));
  }
  return text;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = character_at(text, at);
    width += code < 0x80 ? 1 : static_cast<size_t>(utf8proc_charwidth(static_cast<utf8proc_int32_t>(code)));
    at += std::max<size_t>(size, 1);
  }
  return width;
}

std::string shorten(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  while (limit > 0 && (static_cast<uint8_t>(text[limit]) & 0xC0) == 0x80) --limit;
  return std::string(text.substr(0, limit)) + "...";
}

std::string shell_quoted(const std::string& word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=:,@";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  return "'" + join(split(word, '\''), R"('\'')") + "'";
}

std::string wrapped(std::string_view line, size_t width) {
  const size_t lead = std::min({line.find_first_not_of(' '), line.size(), width / 4});
  const std::string indent(lead == 0 ? 0 : lead + 2, ' ');
  std::string out;
  for (size_t margin = 0;; margin = indent.size()) {
    size_t end = 0;
    for (size_t columns = margin; end < line.size();) {
      size_t next = end + 1;
      while (next < line.size() && (line[next] & 0xC0) == 0x80) ++next;
      columns += display_width(line.substr(end, next - end));
      if (columns > width && end > 0) break;
      end = next;
    }
    if (const size_t space = line.rfind(' ', end);
        end < line.size() && space != std::string_view::npos && space > line.find_first_not_of(' '))
      end = space;
    out += fmt::format("{}{}\n", indent.substr(0, margin), line.substr(0, end));
    line.remove_prefix(std::min(line.find_first_not_of(' ', end), line.size()));
    if (line.empty()) return out;
  }
}

std::string printable(std::string_view text, Lines lines) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = character_at(text, at);
    if (size == 0) {
      out += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[at]));
    } else if (!steers_terminal(code) || (lines == Lines::keep && (code == '\n' || code == '\t'))) {
      out += text.substr(at, size);
    } else if (code == '\n') {
      out += "\\n";
    } else {
      out += code < 0x80 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    }
    at += std::max<size_t>(size, 1);
  }
  return out;
}

std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& candidates) {
  if (word.size() > 100) return std::nullopt;
  const std::string typed = lowercase(word);
  std::optional<std::string> best;
  size_t limit = std::max<size_t>(1, typed.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(typed, lowercase(candidate));
    if (distance < limit) {
      limit = distance;
      best = candidate;
    }
  }
  if (best) return best;
  // Other tools' names often wrap ours: batch_size, max_new_tokens, num_threads.
  for (const std::string& candidate : candidates) {
    const bool wraps = typed.starts_with(candidate + "_") || typed.ends_with("_" + candidate);
    if (wraps || (typed.size() >= 4 && candidate.starts_with(typed))) return candidate;
  }
  return std::nullopt;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  const auto near = nearest(word, candidates);
  return near ? fmt::format("; did you mean '{}'?", *near) : "";
}

std::string suggestion_or_list(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string near = suggestion(word, candidates);
  return near.empty() ? "; expected one of: " + join(candidates, ", ") : near;
}

}  // namespace nightbench
