#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nightbench {

// Seconds on a clock that never jumps; only differences mean anything. State machines take it as an argument.
using Seconds = double;

Seconds steady_now();
// Seconds since 1970, which may jump.
double wall_now();
// Formats a time as "2026-01-31T23:59:59.123Z". Such times sort correctly as text.
std::string iso_time(double seconds_since_1970);
inline std::string iso_now() { return iso_time(wall_now()); }

struct ParsedTime {
  double seconds = 0;  // since 1970; a time that names no zone is taken as UTC
  bool has_zone = false;
};
// "2026-01-31", "2026-01-31 23:59:59", "2026-01-31T23:59:59.5+02:00" or "20260131-235959".
std::optional<ParsedTime> parse_time(std::string_view text);

// Returns the seconds from `now` until `text`, which is a local time of day ("07:00") or a duration ("8h").
// Throws an input error for anything else.
Seconds time_until(const std::string& text, double now);

}  // namespace nightbench
