#include "base/clock.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <ctime>

#include <algorithm>
#include <array>
#include <cstdlib>
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace nightbench {
namespace {

std::string written_as(const char* format, const std::tm& time) {
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &time)};
}

// Reads the start of `text` in the first format that fits, and drops it. strptime alone would take "2026211"
// for a date, so what it has read must be written the same way again.
bool take_time(std::string& text, std::initializer_list<const char*> formats, std::tm& time) {
  return std::ranges::any_of(formats, [&](const char* format) {
    std::tm read = time;
    if (::strptime(text.c_str(), format, &read) == nullptr || !text.starts_with(written_as(format, read)))
      return false;
    text.erase(0, written_as(format, time = read).size());
    return true;
  });
}

double seconds_into_day(const std::tm& time) { return 3600 * time.tm_hour + 60 * time.tm_min + time.tm_sec; }

}  // namespace

Seconds steady_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double wall_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string iso_time(double seconds_since_1970) {
  const auto milliseconds = std::llround(seconds_since_1970 * 1000);
  const std::time_t whole = milliseconds / 1000;
  std::tm utc{};
  gmtime_r(&whole, &utc);
  return fmt::format("{}.{:03}Z", written_as("%Y-%m-%dT%H:%M:%S", utc), milliseconds % 1000);
}

std::optional<ParsedTime> parse_time(std::string_view text) {
  std::string rest(text);
  std::tm day{};
  if (!take_time(rest, {"%Y-%m-%d", "%Y%m%d", "%Y-%m%d", "%Y%m-%d"}, day)) return std::nullopt;
  const int month = day.tm_mon;  // timegm moves a day that it lacks into the next
  ParsedTime time{static_cast<double>(::timegm(&day))};
  if (day.tm_mon != month || time.seconds < 86400 || day.tm_year + 1900 > 9998) return std::nullopt;
  if (rest.empty()) return time;

  std::tm clock{};
  if (rest.find_first_of("T -") != 0 || !take_time(rest.erase(0, 1), {"%H:%M", "%H%M"}, clock))
    return std::nullopt;
  const bool has_seconds = take_time(rest, {":%S", "%S"}, clock);
  if (clock.tm_sec > 60) return std::nullopt;
  time.seconds += seconds_into_day(clock);
  if (has_seconds && rest.starts_with('.')) {
    const size_t end = rest.find_first_not_of("0123456789", 1);
    time.seconds += std::strtod(rest.substr(0, end).c_str(), nullptr);
    rest.erase(0, end);
  }
  time.has_zone = !rest.empty();
  if (rest.empty() || rest == "Z") return time;

  const char sign = rest.front();
  std::tm offset{};
  if ((sign != '+' && sign != '-') || !take_time(rest.erase(0, 1), {"%H:%M", "%H%M", "%H"}, offset) ||
      !rest.empty() || offset.tm_hour > 14)
    return std::nullopt;
  time.seconds += sign == '-' ? seconds_into_day(offset) : -seconds_into_day(offset);
  return time;
}

Seconds time_until(const std::string& text, double now) {
  // A bare 7 would be seven seconds, and is more likely meant as seven o'clock.
  if (text.find(':') == std::string::npos && text.find_first_not_of("0123456789.") != std::string::npos) {
    if (const Seconds duration = parse_duration(text); duration > 0) return duration;
  }
  std::string rest = (text.find(':') == 1 ? "0" : "") + text;
  std::tm clock{};
  if (!take_time(rest, {"%H:%M:%S", "%H:%M"}, clock) || !rest.empty() || clock.tm_sec > 59)
    throw input_error("expected a time of day such as 07:00, or a duration such as 8h, not '{}'",
                      shorten(text, 40));
  const auto today = static_cast<std::time_t>(now);
  for (int days = 0;; ++days) {
    std::tm local{};
    ::tzset();
    localtime_r(&today, &local);
    local.tm_mday += days;
    local.tm_hour = clock.tm_hour;
    local.tm_min = clock.tm_min;
    local.tm_sec = clock.tm_sec;
    local.tm_isdst = -1;  // the clocks may change in the night
    if (const auto then = static_cast<double>(std::mktime(&local)); then > now) return then - now;
  }
}

}  // namespace nightbench
