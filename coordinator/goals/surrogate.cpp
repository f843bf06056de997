#include "coordinator/goals/surrogate.h"

#include <cmath>
#include <numbers>

#include "base/statistics/estimates.h"

namespace nightbench {
namespace {

constexpr double kUsualLogNoise = 0.03;
constexpr double kUsualLabelNoise = 0.1;

// One quantity to regress on.
struct Target {
  std::string name;  // changes with the way in which it is scaled
  std::function<std::optional<double>(const Sample&)> value;
  double usual_noise = kUsualLogNoise;
};

std::vector<double> values_of(std::span<const Sample> samples, size_t metric) {
  std::vector<double> values;
  for (const Sample& sample : samples) {
    if (!sample.values.empty() && sample.values[metric]) values.push_back(*sample.values[metric]);
  }
  return values;
}

Target gain_target(const Goal& goal, std::span<const Sample> samples) {
  constexpr double kWorstThatMatters = 10;  // times worse than the best
  const double sign = goal.better == Better::higher ? 1 : -1;
  const Summary seen = summarize(values_of(samples, 0));
  const auto of = [](auto scale) {
    return [scale](const Sample& sample) {
      return sample.values.empty() ? std::nullopt : std::optional(scale(sample.values[0].value()));
    };
  };
  if (seen.min < 0 || seen.max == 0)
    return {"plain", of([=](double value) { return sign * value; }),
            kUsualLogNoise * std::max(seen.max - seen.min, 1e-9)};
  // Speeds multiply. The small addition keeps a zero, such as a goodput's, within reach.
  const double floor = sign > 0 ? seen.max / kWorstThatMatters : seen.min > 0 ? 0 : seen.max / 1000;
  return {"logarithm", of([=](double value) { return sign * std::log(std::hypot(value, floor)); })};
}

Target margin_target(const Limit& limit, size_t metric, std::span<const Sample> samples) {
  const std::vector<double> seen = values_of(samples, metric);
  // A figure that sits on its bound, as an error rate of 0 does, says only that the limit holds.
  const bool is_yes_or_no = limit.bound <= 0 || std::ranges::any_of(seen, [&](double value) {
                              return value < 0 || value == limit.bound;
                            });
  const auto value = [=](const Sample& sample) -> std::optional<double> {
    if (sample.values.empty() || !sample.values[metric]) return std::nullopt;
    if (is_yes_or_no) return limit.holds(*sample.values[metric]) ? 1 : -1;
    constexpr double kFloor = 0.03;
    const double above =
        std::log(std::hypot(*sample.values[metric] / limit.bound, kFloor) / std::hypot(1, kFloor));
    return limit.better == Better::higher ? above : -above;
  };
  return {fmt::format("{} {}", metric, is_yes_or_no), value,
          is_yes_or_no ? kUsualLabelNoise : kUsualLogNoise};
}

bool is_whole(const Sample& sample) {
  return !sample.values.empty() &&
         std::ranges::all_of(sample.values, [](const auto& value) { return value.has_value(); });
}

// The samples of at most `most` combinations, since the work grows with the cube of their number: the best
// that meet the limits, and then some of the others.
std::vector<Sample> thinned(const Goal& goal, std::span<const Sample> samples, size_t most) {
  std::map<uint64_t, double> merits;
  for (const Sample& sample : samples) {
    bool meets = is_whole(sample);
    for (size_t limit = 0; meets && limit < goal.limits.size(); ++limit)
      meets = goal.limits[limit].holds(sample.values[limit + 1].value());
    merits[sample.combination] =
        !meets ? -HUGE_VAL : (goal.better == Better::higher ? 1 : -1) * sample.values[0].value();
  }
  std::vector<uint64_t> order = keys_of(merits);
  if (order.size() <= most) return {samples.begin(), samples.end()};
  std::ranges::sort(order, {}, Random::mix);
  std::vector<uint64_t> best = order;
  std::ranges::stable_sort(best, std::greater{},
                           [&](uint64_t combination) { return merits.at(combination); });
  std::set<uint64_t> kept(best.begin(), best.begin() + static_cast<std::ptrdiff_t>(most / 3));
  for (size_t newest = 1; newest <= most / 6; ++newest)
    kept.insert(samples[samples.size() - newest].combination);
  for (auto next = order.begin(); kept.size() < most; ++next) kept.insert(*next);
  std::vector<Sample> few;
  std::ranges::copy_if(samples, std::back_inserter(few),
                       [&](const Sample& sample) { return kept.contains(sample.combination); });
  return few;
}

std::vector<Observation> observations_of(const SearchSpace& space, const std::vector<Sample>& samples,
                                         const Target& target) {
  std::map<Coordinates, std::vector<double>> values;
  for (const Sample& sample : samples) {
    if (const auto value = target.value(sample))
      values[space.coordinates(sample.combination)].push_back(*value);
  }
  return mapped(values, [](const auto& entry) {
    const Summary seen = summarize(entry.second);
    const auto count = static_cast<double>(seen.n);
    return Observation{entry.first, seen.mean, count, (count - 1) * std::pow(seen.stdev.value_or(0), 2)};
  });
}

size_t samples_to_fit_on(size_t samples) {
  size_t count = 1;
  while (count + count / 5 + 1 <= samples) count += count / 5 + 1;
  return count;
}

}  // namespace

Surrogate::Surrogate(const SearchSpace& space, const Goal& goal, std::span<const Sample> samples,
                     const std::vector<uint64_t>& pending, FittedShapes& shapes)
    : space_(space) {
  constexpr size_t kMostFitted = 160, kMostRegressed = 300, kMostClaimed = 100;
  const std::span<const Sample> first = samples.first(samples_to_fit_on(samples.size()));
  if (shapes.samples != first.size()) shapes = {first.size(), {}};
  const std::vector<Sample> regressed = thinned(goal, samples, kMostRegressed);
  using MakeTarget = std::function<Target(std::span<const Sample>)>;
  const auto regress = [&](const MakeTarget& make,
                           const std::vector<Coordinates>& claimed) -> std::optional<GaussianProcess> {
    const Target target = make(samples);
    const std::vector<Observation> observations = observations_of(space, regressed, target);
    if (observations.empty()) return std::nullopt;
    if (shapes.by_model.contains(target.name))
      return GaussianProcess(shapes.by_model.at(target.name), observations, claimed);
    const auto fit = [&](std::span<const Sample> some, const Target& on) {
      return fit_shape(space.is_ordered(), observations_of(space, thinned(goal, some, kMostFitted), on),
                       on.usual_noise);
    };
    const bool has_begun = std::ranges::any_of(first, is_whole) && make(first).name == target.name;
    return GaussianProcess(
        has_begun ? shapes.by_model[target.name] = fit(first, make(first)) : fit(samples, target),
        observations, claimed);
  };

  // Where a job has failed there is nothing to learn either.
  std::vector<Coordinates> claimed =
      mapped(std::span(pending).last(std::min(pending.size(), kMostClaimed)),
             [&](uint64_t combination) { return space.coordinates(combination); });
  for (const Sample& sample : regressed) {
    if (sample.values.empty()) claimed.push_back(space.coordinates(sample.combination));
  }
  if (!values_of(samples, 0).empty())
    gain_ = regress([&](std::span<const Sample> some) { return gain_target(goal, some); }, claimed);
  std::vector<MakeTarget> conditions;
  for (size_t limit = 0; limit < goal.limits.size(); ++limit)
    conditions.emplace_back([&, limit](std::span<const Sample> some) {
      return margin_target(goal.limits[limit], limit + 1, some);
    });
  if (!std::ranges::all_of(samples, is_whole)) {
    // A failure weighs more than a success, so that the doubtful ground between them counts as risky.
    conditions.emplace_back([](std::span<const Sample> some) {
      return Target{std::ranges::all_of(some, is_whole) ? "always runs" : "runs",
                    [](const Sample& sample) { return is_whole(sample) ? 1 : -1.5; }, kUsualLabelNoise};
    });
  }
  for (const MakeTarget& make : conditions) {
    if (auto margin = regress(make, {})) margins_.push_back(std::move(*margin));
  }
}

std::vector<Prospect> Surrogate::predict(const std::vector<uint64_t>& combinations,
                                         std::optional<uint64_t> versus) const {
  const Coordinates other = versus ? space_.coordinates(*versus) : Coordinates();
  const std::vector<Coordinates> places =
      mapped(combinations, [&](uint64_t combination) { return space_.coordinates(combination); });
  std::vector<Prospect> prospects = mapped(
      gain_ ? gain_->predict(places, versus ? &other : nullptr) : std::vector(places.size(), Belief{0, 1}),
      [](const Belief& gain) { return Prospect{gain}; });
  for (const GaussianProcess& margin : margins_) {
    const std::vector<Belief> beliefs = margin.predict(places);
    const double of_median = std::sqrt(margin.noise() * std::numbers::pi / 2 / kConfirmingTrials);
    for (size_t i = 0; i < places.size(); ++i) {
      prospects[i].chance *= normal_below(beliefs[i].mean / beliefs[i].deviation);
      prospects[i].chance_to_pass *=
          normal_below(beliefs[i].mean / std::hypot(beliefs[i].deviation, of_median));
    }
  }
  return prospects;
}

}  // namespace nightbench
