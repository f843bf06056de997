#include "analysis/verdicts.h"

namespace nightbench {
namespace {

std::vector<Verdict> verdicts_by(const LazyList<Contest>& contests, double margin, Runs runs) {
  std::vector<Verdict> verdicts;
  std::map<Verdict, std::vector<double>> unadjusted;  // p-values, by claim
  for (const Contest& contest : contests) {
    const Ratio ratio = contest.ratio(runs);
    verdicts.push_back(ratio.verdict(margin));
    if (contests.size() == 1) return verdicts;
    for (const Verdict claim : {Verdict::slower, Verdict::faster})
      unadjusted[claim].push_back(ratio.strict_p(claim));
  }

  std::ranges::replace_if(
      verdicts, [](Verdict verdict) { return verdict != Verdict::same; }, Verdict::inconclusive);
  for (const Verdict claim : {Verdict::slower, Verdict::faster}) {
    const std::vector<double> p_values = holm_adjusted(unadjusted[claim]);
    for (size_t index = 0; index < verdicts.size(); ++index) {
      if (verdicts[index] != Verdict::same && p_values[index] <= kLevelOfAll) verdicts[index] = claim;
    }
  }
  return verdicts;
}

bool is_flattered(const PointSummary& winner, const PointSummary& loser) {
  // Trials of one sweep are shuffled, so whatever disturbs the machine meets both sides.
  const bool side_by_side = winner.example.sweep_id == loser.example.sweep_id;
  const auto only_has = [](const PointSummary& one, const PointSummary& other, Flag flag) {
    return one.flags.contains(name_of(flag)) && !other.flags.contains(name_of(flag));
  };
  // A server that did less of the work looks faster, and one whose client fell behind looks slower.
  if (only_has(winner, loser, Flag::cached) || only_has(winner, loser, Flag::stopped_early) ||
      (only_has(loser, winner, Flag::client_bound) && disturbed_by(loser)))
    return true;
  return failing_share(winner) > kMostFailing ||
         (!side_by_side && disturbed_by(loser) && !disturbed_by(winner));
}

}  // namespace

LazyList<Contest>::Item contest_between(Points::Item base, Points::Item candidate, const std::string& metric,
                                        Better better) {
  const Contest contest{base.get(), candidate.get(), metric, better};
  const auto all = std::make_shared<std::tuple<Contest, Points::Item, Points::Item>>(contest, std::move(base),
                                                                                     std::move(candidate));
  return {all, &std::get<Contest>(*all)};
}

std::vector<Verdict> verdicts_of(const LazyList<Contest>& contests, double margin) {
  std::vector<Verdict> verdicts = verdicts_by(contests, margin, Runs::kept);
  const bool has_discarded = std::ranges::any_of(contests, [](const Contest& contest) {
    return contest.base->discarded + contest.candidate->discarded > 0;
  });
  const std::vector<Verdict> with_all =
      has_discarded ? verdicts_by(contests, margin, Runs::with_discarded) : verdicts;
  for (size_t index = 0; index < contests.size(); ++index) {
    const auto item = contests.at(index);
    const Contest& contest = *item;
    Verdict& verdict = verdicts[index];
    const bool is_unfair = verdict == Verdict::faster   ? is_flattered(*contest.candidate, *contest.base)
                           : verdict == Verdict::slower ? is_flattered(*contest.base, *contest.candidate)
                                                        : failing_share(*contest.candidate) > kMostFailing;
    if (is_unfair || verdict != with_all[index]) verdict = Verdict::inconclusive;
  }
  return verdicts;
}

double failing_share(const PointSummary& point) {
  size_t failing = 0;
  for (const Status status : {Status::failed, Status::oom, Status::timeout, Status::wrong_output})
    failing += lookup(point.statuses, status).value_or(0);
  return static_cast<double>(failing) / static_cast<double>(std::max<size_t>(failing + point.trials(), 1));
}

std::optional<std::string> disturbed_by(const PointSummary& point) {
  for (const Flag flag : {Flag::busy, Flag::throttled, Flag::swapped, Flag::slept, Flag::on_battery,
                          Flag::client_bound, Flag::cached, Flag::stopped_early}) {
    const auto has_it = [&](const ResultRow& row) { return row.flags.contains(flag); };
    if (point.flags.contains(name_of(flag)) &&
        std::cmp_greater_equal(2 * std::ranges::count_if(point.ok, has_it), point.trials()))
      return name_of(flag);
  }
  return std::nullopt;
}

}  // namespace nightbench
