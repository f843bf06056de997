#include "base/statistics/change_points.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "base/statistics/rank_tests.h"

namespace nightbench {
namespace {

// Steps on either side of a possible change. Wide windows find small changes, and narrow ones short-lived
// ones.
constexpr std::array<size_t, 5> kWindows = {32, 16, 8, 5, 3};
// The chance that ranks find a change in a flat history, shared among all that is tested.
constexpr double kFalseAlarms = 0.02;
// Standard errors by which a change has to stand out where there are too few steps for ranks.
constexpr double kClearCut = 6;
// The median of this many trials is not moved by one wild one.
constexpr size_t kRobustTrials = 3;
constexpr double kSigmaPerMad = 1.4826;

double spread_about(const std::vector<double>& values, double centre) {
  double sum = 0;
  for (const double value : values) sum += std::abs(value - centre);
  return sum;
}

// How far the levels would lie apart if the drift within each, by Theil and Sen's slope, were all there is.
double drift_between(const std::vector<double>& before, const std::vector<double>& after) {
  std::vector<double> slopes;
  for (const std::vector<double>* side : {&before, &after}) {
    for (size_t i = 0; i < side->size(); ++i) {
      for (size_t j = 0; j < i; ++j) slopes.push_back(((*side)[i] - (*side)[j]) / static_cast<double>(i - j));
    }
  }
  return median(std::move(slopes)) * static_cast<double>(before.size() + after.size()) / 2;
}

class ChangeFinder {
 public:
  ChangeFinder(const std::vector<std::vector<double>>& steps, double margin) : least_(std::log1p(margin)) {
    // A metric that reaches zero has no logarithm; asinh is one away from zero, and is defined everywhere.
    double smallest = HUGE_VAL;
    for (const std::vector<double>& trials : steps) {
      if (const double size = std::abs(median(trials)); size > 0) smallest = std::min(smallest, size);
    }
    const double scale = std::isinf(smallest) ? 1 : smallest / 1000;
    std::vector<double> errors;
    std::vector<double> moves;
    for (std::vector<double> trials : steps) {
      medians_.push_back(median(trials));
      for (double& trial : trials) trial = std::asinh(trial / scale);
      levels_.push_back(median(trials));
      robust_.push_back(trials.size() >= kRobustTrials);
      if (levels_.size() > 1) moves.push_back(std::abs(levels_.back() - levels_[levels_.size() - 2]));
      const auto n = static_cast<double>(trials.size());
      // From the mean deviation: by 1.25 to the standard one, and by 1.25 again to a median's error.
      if (robust_.back())
        errors.push_back(1.57 * spread_about(trials, levels_.back()) / (n - 1) / std::sqrt(n));
    }
    noise_ = std::max(moves.empty() ? 0 : kSigmaPerMad * median(moves) / std::sqrt(2.0),
                      errors.empty() ? 0 : median(errors));
  }

  std::vector<ChangePoint> find() && {
    std::set<size_t> cuts = {0, levels_.size()};
    for (std::vector<std::pair<size_t, size_t>> open = {{0, levels_.size()}}; !open.empty();) {
      const auto [from, to] = open.back();
      open.pop_back();
      const auto cut = strongest(from, to);
      if (!cut) continue;
      cuts.insert(*cut);
      open.insert(open.end(), {{from, *cut}, {*cut, to}});
    }
    const std::vector<size_t> bounds(cuts.begin(), cuts.end());
    std::vector<ChangePoint> changes;
    for (size_t i = 1; i + 1 < bounds.size(); ++i) {
      const Window near = around(bounds[i], kWindows.front(), bounds[i - 1], bounds[i + 1]);
      if (std::abs(level(near.at, near.to) - level(near.from, near.at)) > least_) {
        changes.push_back(
            {near.at, median(part(medians_, near.from, near.at)), median(part(medians_, near.at, near.to))});
      }
    }
    return changes;
  }

 private:
  struct Window {
    size_t from, at, to;
    auto operator<=>(const Window&) const = default;
  };

  static Window around(size_t at, size_t width, size_t from, size_t to) {
    return {at - std::min(width, at - from), at, std::min(at + width, to)};
  }
  static std::vector<double> part(const std::vector<double>& values, size_t from, size_t to) {
    return {values.begin() + static_cast<std::ptrdiff_t>(from),
            values.begin() + static_cast<std::ptrdiff_t>(to)};
  }
  double level(size_t from, size_t to) const { return median(part(levels_, from, to)); }
  double misfit(const Window& window) const {
    return spread_about(part(levels_, window.from, window.at), level(window.from, window.at)) +
           spread_about(part(levels_, window.at, window.to), level(window.at, window.to));
  }

  // How much better two levels fit than one; 0 unless the window shows a change.
  double evidence(const Window& window) const {
    const std::vector<double> before = part(levels_, window.from, window.at);
    const std::vector<double> after = part(levels_, window.at, window.to);
    const double move = median(after) - median(before);
    if (std::abs(move) <= least_) return 0;
    const Shift rise = move > 0 ? Shift::between(before, after) : Shift::between(after, before);
    const auto tests = static_cast<double>(2 * kWindows.size() * levels_.size());
    if (rise.p_above(0) * tests > kFalseAlarms && !is_clear_cut(window, rise, std::abs(move))) return 0;
    if ((move - drift_between(before, after)) * std::copysign(1.0, move) <= least_) return 0;
    const std::vector<double> both = part(levels_, window.from, window.to);
    return spread_about(both, median(both)) - misfit(window);
  }

  bool is_clear_cut(const Window& window, const Shift& rise, double move) const {
    const size_t before = window.at - window.from;
    const size_t after = window.to - window.at;
    // Two odd steps in a row happen somewhere in any long history, so two count only at its ends.
    if ((before < 3 && window.from > 0) || (after < 3 && window.to < levels_.size())) return false;
    for (size_t step = window.from; step < window.to; ++step) {
      if (!robust_[step] && std::min(before, after) < 5) return false;
    }
    const double error = noise_ * std::sqrt(1 / static_cast<double>(before) + 1 / static_cast<double>(after));
    return rise.p_above(move / 2) == rise.least_p() && move > kClearCut * error;
  }

  std::optional<size_t> strongest(size_t from, size_t to) {
    std::optional<Window> best;
    double most = 0;
    for (size_t at = from + 2; at + 2 <= to; ++at) {
      for (const size_t width : kWindows) {
        const Window window = around(at, width, from, to);
        const auto [known, is_new] = evidence_.try_emplace(window, 0);
        if (is_new) known->second = evidence(window);
        if (known->second > most) {
          most = known->second;
          best = window;
        }
      }
    }
    if (!best) return std::nullopt;
    return placed(*best);
  }

  // Where the window's two levels fit its steps best. A step that is far from both speaks for neither.
  size_t placed(const Window& window) const {
    const double before = level(window.from, window.at);
    const double after = level(window.at, window.to);
    const double far = std::abs(after - before) + 2 * noise_;
    const auto cost = [&](size_t step, double from) { return std::min(std::abs(levels_[step] - from), far); };
    std::map<size_t, double> costs;
    double sum = 0;
    for (size_t at = window.from + 2; at + 2 <= window.to; ++at) {
      costs[at] = sum;
      sum += cost(at, before) - cost(at, after);
    }
    size_t best = window.at;
    for (const auto& [at, total] : costs) {
      if (total < costs.at(best)) best = at;
    }
    return best;
  }

  double least_;
  double noise_ = 0;  // of one step's level
  std::vector<double> medians_;
  std::vector<double> levels_;
  std::vector<bool> robust_;
  std::map<Window, double> evidence_;
};

}  // namespace

std::vector<ChangePoint> find_change_points(const std::vector<std::vector<double>>& steps, double margin) {
  return ChangeFinder(steps, margin).find();
}

}  // namespace nightbench
