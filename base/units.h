#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nightbench {

// An amount in the unit that is stored: s, B, J, tokens/s, or whatever an engine names.
struct Quantity {
  double amount = 0;
  std::string unit;
};

// Converts to the stored unit: 5 "ms" becomes 0.005 "s". An unknown unit stays as it is.
Quantity to_stored_unit(double amount, std::string_view unit);
// `amount` times 10^`places`, by moving the point in its shortest digits: 4119.055 becomes 4.119055 exactly.
double shift_decimal(double amount, int places);
// Parses "2%" or "0.02" as a fraction. Throws an input error, also for a bare number of 0.5 or more, which
// was probably meant as a percentage.
double parse_share(std::string_view text);
// "80GiB", "1.5 s", "2%", "12". Nothing when the number or the unit cannot be read.
std::optional<Quantity> parse_quantity(std::string_view text);
// "90s", "10m", "1h30m", or a bare number of seconds. Throws an input error.
double parse_duration(std::string_view text);
// Parses "16GiB", "500MB" or a bare number of bytes. Throws an input error, also for a bare number so small
// that it was probably meant as gigabytes.
double parse_bytes(std::string_view text);

// The unit in which amounts near `amount` read best, and its size in stored units.
Quantity display_unit(double amount, std::string_view unit);
// Four significant digits, with no exponent for everyday sizes.
std::string format_number(double amount);
std::string format_quantity(double amount, std::string_view unit);
// "45s", "3m 20s", "2h 05m".
std::string format_duration(double seconds);

}  // namespace nightbench
