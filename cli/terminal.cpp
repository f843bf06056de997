#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/clock.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/text.h"
#include "base/units.h"
#include "core/secrets.h"

namespace nightbench {
namespace {

struct Screen {
  std::mutex mutex;
  const bool redraws = ::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb";
  std::string shown;  // the last progress text
  Seconds shown_at = 0;
  bool bar_is_up = false;

  void write(std::string_view text) {
    const std::string bytes = (std::exchange(bar_is_up, false) ? "\r\x1b[K" : "") + std::string(text);
    std::fwrite(bytes.data(), 1, bytes.size(), stderr);
  }
};

Screen& screen() {
  static Screen only;
  return only;
}

constexpr size_t kLineWidth = 80;

size_t columns_of(int file) {
  winsize size{};
  return ::ioctl(file, TIOCGWINSZ, &size) == 0 && size.ws_col >= 20 ? size.ws_col : kLineWidth;
}

void show_transfer(const std::string& what, int64_t done, int64_t total) {
  if (total < (1 << 20)) return;
  show_progress(static_cast<double>(done) / static_cast<double>(total),
                fmt::format("{}: {}% of {}", what, 100 * done / total,
                            format_quantity(static_cast<double>(total), "B")));
}

}  // namespace

void print(std::string_view data) {
  clear_progress();
  if (std::fwrite(data.data(), 1, data.size(), stdout) != data.size() || std::fflush(stdout) != 0)
    throw errno_error("write", "to standard output");
}

void tell_block(std::string_view text) {
  const std::scoped_lock lock(screen().mutex);
  screen().write(text);
}

void tell(const std::string& line) { tell_block(printable(without_secrets(line)) + "\n"); }

void log_line(const std::string& line) { tell(iso_now().substr(0, 19) + "Z " + line); }

void clear_progress() { tell_block(""); }

void print_item(const std::string& line, TableFormat format) {
  print((format == TableFormat::markdown ? "- " + markdown_text(line) : printable(line)) + "\n");
}

void print_notes(const std::vector<std::string>& notes, TableFormat format) {
  if (notes.empty()) return;
  if (format == TableFormat::markdown) print("\n");
  if (format == TableFormat::table) tell("");
  for (const std::string& note : notes)
    format == TableFormat::markdown ? print("- " + markdown_text(note) + "\n") : tell(note);
}

size_t screen_width() { return std::min(kLineWidth, columns_of(STDERR_FILENO)); }

size_t output_width() { return ::isatty(STDOUT_FILENO) != 0 ? columns_of(STDOUT_FILENO) : SIZE_MAX; }

void tell_wrapped(const std::string& line) {
  tell_block(wrapped(printable(without_secrets(line)), screen_width()));
}

void show_progress(double share, const std::string& text) {
  constexpr size_t kBar = 16;
  Screen& out = screen();
  const std::scoped_lock lock(out.mutex);
  const Seconds now = steady_now();
  if (now < out.shown_at + (out.redraws ? 0.1 : 5) || (text == out.shown && (out.bar_is_up || !out.redraws)))
    return;
  out.shown = text;
  out.shown_at = now;
  if (!out.redraws) {
    out.write(wrapped(printable(text), screen_width()));
    return;
  }
  const auto filled = static_cast<size_t>(std::clamp(share, 0.0, 1.0) * kBar);
  out.write(shorten(
      fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(kBar - filled, '-'), printable(text)),
      screen_width() - 4));
  out.bar_is_up = true;
}

void show_download(const std::string& name, int64_t done, int64_t total) {
  show_transfer("downloading " + name, done, total);
}

void show_upload(const std::string& name, int64_t done, int64_t total) {
  show_transfer("uploading " + name, done, total);
}

}  // namespace nightbench
