#include "base/clock.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace nightbench {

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
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, milliseconds % 1000);
}

std::optional<ParsedTime> parse_time(std::string_view text) {
  bool sound = true;
  const auto skip = [&](std::string_view any_of) {
    const bool found = !text.empty() && any_of.find(text.front()) != std::string_view::npos;
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto number = [&](std::string_view separator, size_t digits, int most) {
    skip(separator);
    const std::string_view taken = text.substr(0, digits);
    text.remove_prefix(taken.size());
    sound = sound && taken.size() == digits &&
            taken.find_first_not_of("0123456789") == std::string_view::npos &&
            std::stoi(std::string(taken)) <= most;
    return sound ? std::stoi(std::string(taken)) : 0;
  };
  std::tm utc{};
  utc.tm_year = number("", 4, 9998) - 1900;
  const int month = utc.tm_mon = number("-", 2, 12) - 1;
  utc.tm_mday = number("-", 2, 31);
  ParsedTime time{static_cast<double>(::timegm(&utc))};
  if (utc.tm_mon != month || time.seconds < 86400) return std::nullopt;
  if (skip("T -")) {
    time.seconds += 3600 * number("", 2, 23);
    time.seconds += 60 * number(":", 2, 59);
    if (!text.empty() && text.find_first_of("Z+-") != 0) time.seconds += number(":", 2, 60);
    double place = skip(".") ? 0.1 : 0;
    for (; place > 0 && text.find_first_of("0123456789") == 0; place /= 10)
      time.seconds += place * number("", 1, 9);
    const int sign = text.starts_with('-') ? -1 : 1;
    const bool has_offset = skip("+-");
    if (has_offset) time.seconds -= sign * 3600 * number("", 2, 14);
    if (has_offset && !text.empty()) time.seconds -= sign * 60 * number(":", 2, 59);
    time.has_zone = has_offset || skip("Z");
  }
  return sound && text.empty() ? std::optional(time) : std::nullopt;
}

Seconds time_until(const std::string& text, double now) {
  const auto bad = [&] {
    return input_error("expected a time of day such as 07:00, or a duration such as 8h, not '{}'",
                       shorten(text, 40));
  };
  const std::vector<std::string> parts = split(text, ':');
  // A bare 7 would be seven seconds, and is more likely meant as seven o'clock.
  if (parts.size() == 1 && text.find_first_not_of("0123456789.") != std::string::npos) {
    if (const Seconds duration = parse_duration(text); duration > 0) return duration;
  }
  if (parts.size() < 2 || parts.size() > 3) throw bad();
  const auto part = [&](size_t index, int most) {
    const std::string digits = index < parts.size() ? parts[index] : "00";
    const bool two_digits = digits.size() == 2 || (index == 0 && digits.size() == 1);
    if (!two_digits || digits.find_first_not_of("0123456789") != std::string::npos ||
        std::stoi(digits) > most)
      throw bad();
    return std::stoi(digits);
  };
  const auto today = static_cast<std::time_t>(now);
  for (int days = 0;; ++days) {
    std::tm local{};
    ::tzset();
    localtime_r(&today, &local);
    local.tm_mday += days;
    local.tm_hour = part(0, 23);
    local.tm_min = part(1, 59);
    local.tm_sec = part(2, 59);
    local.tm_isdst = -1;  // the clocks may change in the night
    if (const auto then = static_cast<double>(std::mktime(&local)); then > now) return then - now;
  }
}

}  // namespace nightbench
