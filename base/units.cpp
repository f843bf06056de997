#include "base/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "base/value.h"

namespace nightbench {
namespace {

struct UnitScale {
  std::string_view name;
  std::string_view stored;
  double times = 1;
  double over = 1;  // dividing by 1000 rounds better than multiplying by 0.001
  bool shown = false;
};

// Within one stored unit, those that are shown stand in rising order.
constexpr auto kUnitScales = std::to_array<UnitScale>({
    {"ns", "s", 1, 1e9, true},
    {"us", "s", 1, 1e6, true},
    {"µs", "s", 1, 1e6},
    {"ms", "s", 1, 1e3, true},
    {"s", "s", 1, 1, true},
    {"m", "s", 60},
    {"min", "s", 60},
    {"h", "s", 3600},
    {"d", "s", 86400},
    {"B", "B", 1, 1, true},
    {"KiB", "B", 0x1p10, 1, true},
    {"MiB", "B", 0x1p20, 1, true},
    {"GiB", "B", 0x1p30, 1, true},
    {"TiB", "B", 0x1p40, 1, true},
    {"kB", "B", 1e3},
    {"KB", "B", 1e3},
    {"MB", "B", 1e6},
    {"GB", "B", 1e9},
    {"TB", "B", 1e12},
    {"mJ", "J", 1, 1e3, true},
    {"J", "J", 1, 1, true},
    {"kJ", "J", 1e3, 1, true},
    {"Wh", "J", 3600},
    {"kWh", "J", 3.6e6},
    {"W", "W"},
    {"%", "", 1, 100},
    {"", ""},
});

const UnitScale* find_unit(std::string_view name) { return find_by(kUnitScales, name, &UnitScale::name); }

}  // namespace

Quantity to_stored_unit(double amount, std::string_view unit) {
  const UnitScale* scale = find_unit(unit);
  if (scale == nullptr) return {amount, std::string(unit)};
  return {amount * scale->times / scale->over, std::string(scale->stored)};
}

double shift_decimal(double amount, int places) {
  if (!std::isfinite(amount)) return amount;
  const std::vector<std::string> parts = split(fmt::format("{}", amount), 'e');
  const int exponent = places + (parts.size() > 1 ? std::stoi(parts[1]) : 0);
  return std::strtod(fmt::format("{}e{}", parts[0], exponent).c_str(), nullptr);
}

double parse_share(std::string_view text) {
  const auto share = parse_quantity(text);
  const bool in_percent = trim(text).ends_with('%');
  if (!share || !share->unit.empty() || share->amount < 0 || (!in_percent && share->amount >= 0.5))
    throw input_error("expected a percentage such as 2%, not '{}'", shorten(text, 80));
  return share->amount;
}

std::optional<Quantity> parse_quantity(std::string_view text) {
  text = trim(text);
  const size_t digits = text.find_last_of("0123456789.") + 1;  // 0 when there is none
  const auto number = parse_number(text.substr(0, digits));
  const std::string_view unit = trim(text.substr(digits));
  if (!number || find_unit(unit) == nullptr) return std::nullopt;
  Quantity quantity = to_stored_unit(number->number(), unit);
  if (!std::isfinite(quantity.amount)) return std::nullopt;
  return quantity;
}

double parse_duration(std::string_view text) {
  constexpr double kYear = 365.0 * 86400;
  double total = 0;
  if (const auto bare = parse_number(trim(text))) {
    total = bare->number();
  } else {
    std::string_view rest = trim(text);
    do {
      const size_t unit = rest.find_first_not_of("0123456789. ");
      const size_t end = std::min(rest.find_first_of("0123456789", unit), rest.size());
      const auto part = parse_quantity(rest.substr(0, end));
      if (!part || part->unit != "s") {
        throw input_error("expected a duration such as 90s, 10m or 1h30m, not '{}'", shorten(text, 80));
      }
      total += part->amount;
      rest.remove_prefix(end);
    } while (!rest.empty());
  }
  if (total < 0 || total > kYear)
    throw input_error("a duration must lie between 0s and 365d, not '{}'", text);
  return total;
}

double parse_bytes(std::string_view text) {
  if (const auto bare = parse_number(trim(text)); bare && (bare->number() == 0 || bare->number() >= 1024))
    return bare->number();
  const auto size = parse_quantity(text);
  if (!size || size->unit != "B" || size->amount < 0) {
    throw input_error("expected a size such as 16GiB or 500MB, not '{}'", shorten(text, 80));
  }
  return size->amount;
}

Quantity display_unit(double amount, std::string_view unit) {
  Quantity best{1, std::string(unit)};
  if (amount == 0) return best;
  if ((unit == "ops" || unit == "ops/s" || unit == "B/s") && std::abs(amount) >= 1e6)
    return std::abs(amount) >= 1e9 ? Quantity{1e9, "G" + best.unit} : Quantity{1e6, "M" + best.unit};
  bool first = true;
  for (const UnitScale& scale : kUnitScales) {
    if (!scale.shown || scale.stored != unit) continue;
    const double size = scale.times / scale.over;
    if (first || std::abs(amount) >= size) best = {size, std::string(scale.name)};
    first = false;
  }
  return best;
}

std::string format_number(double amount) {
  const double size = std::abs(amount);
  if (size >= 1e12 || size < 1e-3) return fmt::format("{:.4g}", amount);
  const int decimals = std::max(0, 3 - static_cast<int>(std::floor(std::log10(size))));
  return fmt::format("{:.{}f}", amount, amount == std::floor(amount) ? 0 : decimals);
}

std::string format_quantity(double amount, std::string_view unit) {
  const Quantity shown = display_unit(amount, unit);
  return format_number(amount / shown.amount) + (shown.unit.empty() ? "" : " " + shown.unit);
}

std::string format_duration(double seconds) {
  if (seconds < 10) return fmt::format("{:.2g}s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace nightbench
