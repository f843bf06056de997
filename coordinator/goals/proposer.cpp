#include "coordinator/goals/proposer.h"

#include <cmath>
#include <numbers>

#include "base/statistics/estimates.h"

namespace nightbench {
namespace {

// A point counts as meeting the limits from this chance on.
constexpr double kSureEnough = 0.8;
constexpr size_t kMostTrialsOfAPoint = 12;

struct Ranked {
  uint64_t combination;
  Prospect prospect;
};

// The points that have had a value: first those that are sure enough, by their gain, and then by their
// chance.
std::vector<Ranked> standings(const Surrogate& surrogate, std::span<const Sample> samples) {
  constexpr size_t kMostRanked = 1000;
  std::set<uint64_t> measured;
  for (auto sample = samples.rbegin(); sample != samples.rend() && measured.size() < kMostRanked; ++sample) {
    if (!sample->values.empty()) measured.insert(sample->combination);
  }
  const std::vector<uint64_t> combinations(measured.begin(), measured.end());
  const std::vector<Prospect> prospects = surrogate.predict(combinations);
  std::vector<Ranked> ranked;
  for (size_t i = 0; i < combinations.size(); ++i) ranked.push_back({combinations[i], prospects[i]});
  std::ranges::stable_sort(ranked, std::greater{}, [](const Ranked& point) {
    return std::pair(std::min(point.prospect.chance, kSureEnough), point.prospect.gain.mean);
  });
  return ranked;
}

double expected_improvement(Belief gain, double over) {
  // A fitted model is too sure of itself, and would otherwise settle on the first hill that it finds.
  constexpr double kBoldness = 2.5;
  gain.deviation *= kBoldness;
  const double z = (gain.mean - over) / gain.deviation;
  return gain.deviation * (z * normal_below(z) + std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi));
}

// The points that have been looked at for one proposal, by their worth.
class Candidates {
 public:
  Candidates(const Surrogate& surrogate, const Ranked& leader, const std::map<uint64_t, size_t>& trials,
             Proposer::Test is_allowed)
      : surrogate_(surrogate), leader_(leader), trials_(trials), is_allowed_(std::move(is_allowed)) {}

  void add(std::vector<uint64_t> combinations) {
    std::erase_if(combinations, [&](uint64_t combination) { return !seen_.insert(combination).second; });
    const std::vector<Prospect> prospects = surrogate_.predict(combinations, leader_.combination);
    for (size_t i = 0; i < combinations.size(); ++i) {
      // Until some point meets the limits, finding one comes first.
      const double gain = leader_.prospect.chance >= kSureEnough
                              ? expected_improvement(prospects[i].gain, leader_.prospect.gain.mean)
                              : 1;
      // Each further trial of a point tells less.
      const auto tried = static_cast<double>(lookup(trials_, combinations[i]).value_or(0));
      by_worth_.emplace(gain * prospects[i].chance / (1 + 2 * tried), combinations[i]);
    }
  }

  std::vector<uint64_t> best(size_t count) {
    std::vector<uint64_t> found;
    for (auto next = by_worth_.begin(); next != by_worth_.end() && found.size() < count;) {
      if (is_allowed_(next->second)) {
        found.push_back((next++)->second);
      } else {
        next = by_worth_.erase(next);
      }
    }
    return found;
  }

 private:
  const Surrogate& surrogate_;
  Ranked leader_;
  const std::map<uint64_t, size_t>& trials_;  // by combination
  Proposer::Test is_allowed_;
  std::set<uint64_t> seen_;
  std::multimap<double, uint64_t, std::greater<>> by_worth_;
};

// Along the edge of a limit, a better point differs in two axes at least.
std::vector<uint64_t> around(const SearchSpace& space, uint64_t combination, Random& random) {
  constexpr int kLeaps = 30;
  std::vector<uint64_t> found = space.neighbours(combination, random);
  for (int leap = 0; leap < kLeaps; ++leap) {
    uint64_t& moved = found.emplace_back(combination);
    for (uint64_t moves = 2 + random.below(2); moves > 0; --moves) moved = space.nudged(moved, random);
  }
  return found;
}

}  // namespace

// Of a few random points, the one that is furthest from all that were tried.
std::optional<uint64_t> Proposer::far_from(const std::set<uint64_t>& tried, const Test& is_allowed,
                                           Random& random) const {
  constexpr int kMostDraws = 20'000, kChoices = 6;
  const std::vector<bool> is_ordered = space_.is_ordered();
  const auto others = mapped(tried, [&](uint64_t combination) { return space_.coordinates(combination); });
  std::map<double, uint64_t> choices;  // by distance
  for (int draws = 0, found = 0; draws < kMostDraws && found < kChoices; ++draws) {
    const uint64_t combination = space_.any(random);
    if (tried.contains(combination) || !is_allowed(combination)) continue;
    ++found;
    const Coordinates own = space_.coordinates(combination);
    double nearest = HUGE_VAL;
    for (const Coordinates& other : others) {
      double distance = 0;
      for (size_t axis = 0; axis < own.size(); ++axis) {
        const double apart = std::abs(static_cast<double>(own[axis]) - other[axis]);
        distance += std::min(is_ordered[axis] ? apart / kPositions : apart, 0.5);
      }
      nearest = std::min(nearest, distance);
    }
    choices.emplace(nearest, combination);
  }
  return choices.empty() ? std::nullopt : std::optional(choices.rbegin()->second);
}

std::optional<uint64_t> Proposer::next(std::span<const Sample> samples, const std::vector<uint64_t>& pending,
                                       const Test& is_allowed) {
  constexpr size_t kFewestMeasured = 6, kLeadersVisited = 2, kRandomCandidates = 60;
  constexpr int kClimbs = 4;
  Random random(Random::mix(seed_ + samples.size() + pending.size()));
  std::map<uint64_t, size_t> trials;
  std::set<uint64_t> tried(pending.begin(), pending.end());
  size_t measured = 0;
  for (const Sample& sample : samples) {
    tried.insert(sample.combination);
    // A point that has failed once is not tried again, unless it has also worked.
    const auto [count, is_first] = trials.emplace(sample.combination, 0);
    count->second += is_first && sample.values.empty() ? kMostTrialsOfAPoint : 1;
    measured += sample.values.empty() ? 0U : 1U;
  }
  if (const auto fresh = measured < kFewestMeasured ? far_from(tried, is_allowed, random) : std::nullopt;
      fresh || measured == 0)
    return fresh;

  const Surrogate surrogate(space_, goal_, samples, pending, shapes_);
  const std::vector<Ranked> ranked = standings(surrogate, samples);
  const auto may_try = [&](uint64_t combination) {
    return lookup(trials, combination).value_or(0) < kMostTrialsOfAPoint &&
           std::ranges::count(pending, combination) == 0 && is_allowed(combination);
  };
  Candidates candidates(surrogate, ranked.front(), trials, may_try);
  candidates.add(mapped(ranked, &Ranked::combination));
  // One far start climbs by itself first, since a raw one seldom beats the leader's neighbours.
  Candidates afar(surrogate, ranked.front(), trials, is_allowed);
  std::vector<uint64_t> starts(kRandomCandidates);
  for (uint64_t& start : starts) start = space_.any(random);
  afar.add(starts);
  for (int climb = 0; climb < 2; ++climb) {
    for (const uint64_t top : afar.best(1)) afar.add(space_.neighbours(top, random));
  }
  starts = afar.best(1);
  for (size_t place = 0; place < std::min(ranked.size(), kLeadersVisited); ++place)
    std::ranges::move(around(space_, ranked[place].combination, random), std::back_inserter(starts));
  candidates.add(starts);
  std::set<uint64_t> climbed = {ranked.front().combination};
  for (int climb = 0; climb < kClimbs; ++climb) {
    const std::vector<uint64_t> tops = candidates.best(2);
    const auto top =
        std::ranges::find_if(tops, [&](uint64_t combination) { return !climbed.contains(combination); });
    if (top == tops.end()) break;
    climbed.insert(*top);
    candidates.add(around(space_, *top, random));
  }
  const std::vector<uint64_t> top = candidates.best(1);
  if (top.empty()) return far_from(tried, is_allowed, random);
  // A rival that is tried again is to be told from the leader, and the less known of the two tells more.
  const uint64_t leader = ranked.front().combination;
  return lookup(trials, top.front()).value_or(0) > trials.at(leader) && may_try(leader) ? leader
                                                                                        : top.front();
}

std::optional<uint64_t> Proposer::best(std::span<const Sample> samples, const Test& is_allowed,
                                       bool is_last_try) {
  constexpr double kWorthConfirming = 0.3, kSureOfChoice = 0.9;
  if (samples.empty()) return std::nullopt;
  std::vector<Ranked> ranked = standings(Surrogate(space_, goal_, samples, {}, shapes_), samples);
  std::erase_if(ranked, [&](const Ranked& point) {
    return point.prospect.chance < kWorthConfirming || !is_allowed(point.combination);
  });
  const auto best = std::ranges::max_element(ranked, {}, [&](const Ranked& point) {
    const Prospect& own = point.prospect;
    return std::pair(std::min(is_last_try ? own.chance_to_pass : own.chance, kSureOfChoice),
                     own.gain.mean - own.gain.deviation / 2);
  });
  return best == ranked.end() ? std::nullopt : std::optional(best->combination);
}

}  // namespace nightbench
