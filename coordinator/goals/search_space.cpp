#include "coordinator/goals/search_space.h"

#include <cmath>

#include "base/json.h"

namespace nightbench {
namespace {

Params row_of(const Axis& axis, size_t row) {
  Params values;
  axis.apply(row, values);
  return values;
}

// The axis's rows, in one group for each value of `per`.
std::vector<std::vector<uint32_t>> rows_by_cell(const Axis& axis, const Goal& goal) {
  std::map<std::string, std::vector<uint32_t>> groups;
  const bool is_per = std::ranges::find_first_of(axis.names, goal.per) != axis.names.end();
  for (uint32_t row = 0; row < axis.size; ++row)
    groups[is_per ? to_json_text(goal.cell_of(row_of(axis, row), std::nullopt)) : ""].push_back(row);
  return mapped(groups, [](const auto& entry) { return entry.second; });
}

// By row: the value of the first of the axis's names that is a different number in each. Empty if none is.
std::map<uint32_t, double> numbers_along(const Axis& axis, const std::vector<uint32_t>& rows) {
  for (const std::string& name : axis.names) {
    std::map<uint32_t, double> numbers;
    for (const uint32_t row : rows) {
      if (const auto value = lookup(row_of(axis, row), name); value && value->is_number())
        numbers[row] = value->number();
    }
    if (distinct(numbers, [](const auto& entry) { return entry.second; }).size() == rows.size())
      return numbers;
  }
  return {};
}

}  // namespace

SearchSpace::SpaceAxis SearchSpace::axis_of(const Axis& axis, uint64_t stride, std::vector<uint32_t> rows) {
  const std::map<uint32_t, double> numbers =
      rows.size() > 2 ? numbers_along(axis, rows) : std::map<uint32_t, double>();
  if (!numbers.empty()) std::ranges::sort(rows, {}, [&](uint32_t row) { return numbers.at(row); });
  SpaceAxis made{stride, axis.size, !numbers.empty(), rows, std::vector(axis.size, kNoLevel)};
  for (uint32_t level = 0; level < rows.size(); ++level) {
    made.levels[rows[level]] = level;
    if (!made.is_ordered) {
      made.positions.push_back(level);
      continue;
    }
    // Halfway between its rank and its logarithm, since from 1 to 2 usually matters more than from 63 to 64.
    double share = level / static_cast<double>(rows.size() - 1);
    if (const double least = numbers.at(rows.front()); least > 0)
      share =
          (share + std::log(numbers.at(rows[level]) / least) / std::log(numbers.at(rows.back()) / least)) / 2;
    made.positions.push_back(static_cast<uint32_t>(std::lround(share * (kPositions - 1))));
  }
  return made;
}

std::vector<SearchSpace> SearchSpace::cells_of(const Plan& plan) {
  const Goal& goal = plan.definition().goal.value();
  std::vector<SearchSpace> cells(1);
  uint64_t stride = combinations_of(plan.definition());
  for (const Axis* axis : plan.axes()) {
    stride /= axis->size;
    const auto groups = rows_by_cell(*axis, goal);
    if (cells.size() * groups.size() > kMostCells)
      throw error_at(goal.place, "in a search, per may have up to {} values", kMostCells);
    std::vector<SearchSpace> more;
    for (const std::vector<uint32_t>& rows : groups) {
      const SpaceAxis made = axis_of(*axis, stride, rows);
      for (const SearchSpace& cell : cells) {
        SearchSpace& grown = more.emplace_back(cell);
        (rows.size() > 1 ? grown.axes_ : grown.fixed_).push_back(made);
      }
    }
    cells = std::move(more);
  }
  return cells;
}

bool SearchSpace::contains(uint64_t combination) const {
  const auto has_it = [&](const SpaceAxis& axis) { return axis.level_in(combination) != kNoLevel; };
  return std::ranges::all_of(fixed_, has_it) && std::ranges::all_of(axes_, has_it);
}

Coordinates SearchSpace::coordinates(uint64_t combination) const {
  return mapped(axes_, [&](const SpaceAxis& axis) { return axis.positions[axis.level_in(combination)]; });
}

uint64_t SearchSpace::any(Random& random) const {
  uint64_t combination = 0;
  for (const SpaceAxis& axis : fixed_) combination = axis.moved(combination, 0);
  for (const SpaceAxis& axis : axes_) combination = axis.moved(combination, random.below(axis.rows.size()));
  return combination;
}

uint64_t SearchSpace::nudged(uint64_t combination, Random& random) const {
  if (axes_.empty()) return combination;
  const SpaceAxis& axis = axes_[random.below(axes_.size())];
  const size_t count = axis.rows.size();
  const size_t level = axis.level_in(combination);
  if (!axis.is_ordered) return axis.moved(combination, (level + 1 + random.below(count - 1)) % count);
  const auto step = static_cast<size_t>(std::pow(static_cast<double>(count), std::pow(random.fraction(), 2)));
  const bool rises = level == 0 || (level + 1 < count && random.below(2) == 0);
  return axis.moved(combination, rises ? std::min(level + step, count - 1) : level - std::min(step, level));
}

std::vector<uint64_t> SearchSpace::neighbours(uint64_t combination, Random& random) const {
  constexpr size_t kMostOfAnAxis = 8;
  std::vector<uint64_t> found;
  for (const SpaceAxis& axis : axes_) {
    const size_t count = axis.rows.size();
    const size_t own = axis.level_in(combination);
    std::set<size_t> levels;
    if (axis.is_ordered)
      levels = {0, count - 1, own - std::min<size_t>(own, 1), std::min(own + 1, count - 1)};
    while (levels.size() < std::min(count, kMostOfAnAxis)) levels.insert(random.below(count));
    levels.erase(own);
    for (const size_t level : levels) found.push_back(axis.moved(combination, level));
  }
  return found;
}

}  // namespace nightbench
