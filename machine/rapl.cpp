#include "machine/rapl.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/value.h"

namespace nightbench {
namespace {

std::optional<double> number_in_file(const Path& file) {
  const auto number = parse_number(trim(try_read_file(file).value_or("")));
  return number ? std::optional(number->number()) : std::nullopt;
}

}  // namespace

RaplMeter::RaplMeter(const Path& root) {
  std::error_code missing;
  for (const auto& zone : std::filesystem::directory_iterator(root / "sys/class/powercap", missing)) {
    // AMD's counters have this name too. The zones left out (core, uncore, psys, and all of intel-rapl-mmio)
    // overlap those that are kept.
    const std::string name(trim(try_read_file(zone.path() / "name").value_or("")));
    if (!zone.path().filename().native().starts_with("intel-rapl:") ||
        (!name.starts_with("package") && name != "dram"))
      continue;
    const Counter counter{zone.path() / "energy_uj",
                          number_in_file(zone.path() / "max_energy_range_uj").value_or(0)};
    if (counter.range <= 0 || !number_in_file(counter.file)) {
      obstacle_ = fmt::format("{} cannot be read; Linux allows only root, unless root runs chmod a+r on it",
                              counter.file.native());
    }
    counters_.push_back(counter);
  }
  if (counters_.empty())
    obstacle_ =
        "there are no RAPL counters in /sys/class/powercap; they need Linux on Intel or AMD, outside a "
        "virtual machine";
}

std::optional<double> RaplMeter::joules(Seconds now) {
  constexpr double kMostMicrowatts = 1000e6;  // no package draws more
  for (Counter& counter : counters_) {
    if (!obstacle_.empty()) break;
    const auto reading = number_in_file(counter.file);
    if (!reading || (read_at_ && (now - *read_at_) * kMostMicrowatts > counter.range)) {
      obstacle_ = "a counter could not be read, or may have gone a whole lap between two readings";
    } else {
      if (read_at_) total_ += (*reading - counter.last + (*reading < counter.last ? counter.range : 0)) / 1e6;
      counter.last = *reading;
    }
  }
  read_at_ = now;
  return obstacle_.empty() ? std::optional(total_) : std::nullopt;
}

}  // namespace nightbench
