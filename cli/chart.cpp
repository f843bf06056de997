#include "cli/chart.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace nightbench {

std::string history_chart(const History& history, const std::string& first_label,
                          const std::string& last_label) {
  constexpr size_t kHeight = 11;
  constexpr size_t kMostColumns = 64;
  constexpr size_t kWidestStep = 6;
  std::vector<double> medians;
  for (const History::Step& step : history.steps)
    medians.push_back(step.point.figures.at(history.metric).median);
  auto [low, high] = std::ranges::minmax(medians);
  // A range of less than 2% would make noise look like a cliff.
  const double slack = std::max(0.0, (std::max(std::abs(high) * 0.02, 1e-300) - (high - low)) / 2);
  low -= slack;
  high += slack;
  const size_t width = std::min(kMostColumns, (medians.size() - 1) * kWidestStep + 1);
  const auto column_of = [&](size_t step) {
    return step * (width - 1) / std::max<size_t>(medians.size() - 1, 1);
  };
  std::vector<std::string> grid(kHeight, std::string(width, ' '));
  for (size_t step = 0; step < medians.size(); ++step)
    grid[static_cast<size_t>(std::lround((high - medians[step]) / (high - low) * (kHeight - 1)))]
        [column_of(step)] = '*';
  const Quantity unit = display_unit(high, history.unit);
  std::string out = unit.unit.empty() ? "" : fmt::format("{:>12}\n", printable(unit.unit));
  for (size_t line = 0; line < kHeight; ++line) {
    const double level = std::lerp(high, low, static_cast<double>(line) / (kHeight - 1));
    const std::string text =
        fmt::format("{:>12} |{}", line % 5 == 0 ? format_number(level / unit.amount) : "", grid[line]);
    out += text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
  }
  std::string axis(width, '-');
  for (const History::Change& change : history.changes) axis[column_of(change.at.step)] = '^';
  const size_t room = width - std::min(width, first_label.size() + last_label.size());
  return out + fmt::format("{:>13}+{}\n{:>14}{}{}\n", "", axis, "", printable(first_label),
                           medians.size() > 1
                               ? std::string(std::max<size_t>(room, 2), ' ') + printable(last_label)
                               : "");
}

}  // namespace nightbench
