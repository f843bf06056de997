#include "analysis/brief.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "analysis/matching.h"
#include "analysis/percentiles.h"
#include "analysis/verdicts.h"
#include "base/json.h"
#include "storage/catalogue.h"

namespace nightbench {
namespace {

// Oldest first.
std::optional<std::vector<ResultRow>> all_if_few(Sqlite& database, const Filter& filter,
                                                 const SweepId& sweep) {
  const size_t stored =
      sweep.empty() ? count_of_all(database) : count_of_sweep(database, sweep, kMostResultsAtOnce + 1);
  if (stored <= kMostResultsAtOnce) return filter.select(database, sweep);
  if (filter.names().empty()) return std::nullopt;
  Slice slice = filter.newest(database, kMostResultsAtOnce, sweep);
  std::ranges::reverse(slice.rows);
  return slice.next ? std::nullopt : std::optional(std::move(slice.rows));
}

// Sizes, times and process numbers differ between two failures of one cause. An exit status or a signal does
// not, nor does a number inside a name, such as int4.
std::string without_amounts(const std::string& error) {
  std::string out;
  for (size_t at = 0; at < error.size();) {
    const size_t end = std::min(error.find_first_not_of("0123456789.", at), error.size());
    const bool is_amount = std::isdigit(static_cast<unsigned char>(error[at])) != 0 &&
                           (at == 0 || std::isalnum(static_cast<unsigned char>(error[at - 1])) == 0) &&
                           !out.ends_with("status ") && !out.ends_with("signal ") && !out.ends_with("code ");
    out += is_amount ? '#' : error[at];
    at = is_amount ? end : at + 1;
    for (const std::string_view unit : {" KiB", " MiB", " GiB", " TiB"}) {
      if (is_amount && error.compare(at, unit.size(), unit) == 0) at += unit.size();
    }
  }
  return out;
}

// So do addresses in memory, and the names of temporary files.
std::string without_random_names(std::string error) {
  for (const std::string_view lead : {"/tmp/", "/tmp", "0x"}) {
    for (size_t at = 0; (at = error.find(lead, at)) != std::string::npos;) {
      at += lead.size();
      error.erase(at, error.find_first_of("/ \n'\":,)", at) - at);
    }
  }
  return error;
}

class TroubleCounter {
 public:
  // Oldest first.
  void add(const ResultRow& row, const std::string& kind, const std::string& cause) {
    if (row.superseded) return;
    Trouble& trouble = by_cause_[{kind, without_amounts(without_random_names(cause))}];
    trouble = {kind, cause, trouble.results + 1, row.id, std::move(trouble.machines)};
    if (!row.machine_name.empty()) trouble.machines.insert(row.machine_name);
  }
  std::vector<Trouble> commonest_first() const {
    auto troubles = mapped(by_cause_, [&](const auto& entry) { return entry.second; });
    std::ranges::stable_sort(troubles, std::greater{}, &Trouble::results);
    return troubles;
  }

 private:
  std::map<std::pair<std::string, std::string>, Trouble> by_cause_;
};

std::vector<Trouble> failures_among(const std::vector<ResultRow>& rows) {
  TroubleCounter counter;
  for (const ResultRow& row : rows) {
    if (!row.is_ok()) counter.add(row, name_of(row.status), row.error);
  }
  return counter.commonest_first();
}

std::vector<Trouble> flags_among(const std::vector<ResultRow>& rows) {
  TroubleCounter counter;
  for (const ResultRow& row : rows) {
    if (!row.is_ok()) continue;
    for (const Flag flag : row.flags) counter.add(row, name_of(flag), "");
  }
  return counter.commonest_first();
}

void find_newest_troubles(Sqlite& database, const Filter& filter, const SweepId& sweep, Brief& brief) {
  constexpr size_t kMostTroubled = 2000;
  const auto newest = [&](const std::string& condition) {
    Slice slice = Filter(database, condition).newest(database, kMostTroubled, sweep);
    brief.troubles_are_whole = brief.troubles_are_whole && !slice.next;
    std::erase_if(slice.rows, [&](const ResultRow& row) { return !filter.holds(row); });
    std::ranges::reverse(slice.rows);
    return std::move(slice.rows);
  };
  brief.failures = failures_among(newest("status != ok"));
  brief.flags = flags_among(newest("flags ~ " + join(all_names<Flag>(), " or flags ~ ")));
}

std::string commonest_main_metric(const std::vector<PointSummary>& points) {
  std::map<std::string, size_t> votes;
  for (const PointSummary& point : points) {
    if (const auto names = main_metrics(point); !names.empty()) ++votes[names.front()];
  }
  const auto most = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  return most == votes.end() ? "" : most->first;
}

// A record is slow to read, so one speaks for all points that had the same machine, code and weights.
Environment environment_of_all(Sqlite& database, const std::vector<const PointSummary*>& points) {
  Environment environment;
  std::set<std::string> seen;
  for (const PointSummary* point : points) {
    for (const ResultRow& row : point->ok) {
      const std::string key =
          join({to_json_text(row.traits.environment), row.machine_name, row.hardware_json, row.engine,
                row.precision, row.code_commit, to_json_text(row.code_dirty), row.checkpoint_sha256},
               "\n");
      if (seen.insert(key).second) add_environment(environment, whole_result(database, row));
    }
  }
  return environment;
}

bool only_fails(const PointSummary& point) {
  return point.ok.empty() && std::ranges::any_of(point.statuses, [](const auto& entry) {
           return entry.first != Status::skipped && entry.first != Status::cancelled;
         });
}

std::set<std::string> watched_metrics(const Brief& brief, const PointSummary& point) {
  std::set<std::string> metrics = distinct(guarded_metrics(point, true), std::identity());
  metrics.insert(brief.metric);
  std::erase_if(metrics, is_scored_metric);
  return metrics;
}

// Whether that is worth testing for. Another order of summation moves a divergence by a few percent.
bool has_lost_quality(const PointSummary& before, const PointSummary& now) {
  const auto was = lookup(before.figures, kQualityKl);
  const auto is = lookup(now.figures, kQualityKl);
  return was && is && share_reference(before, now) && is->median > 1.1 * was->median + kNegligibleKl;
}

void hold_against(Sqlite& database, const std::vector<PointSummary>& earlier, Brief& brief) {
  SinceLastRun& since = brief.since.value();
  const Matching matching = match_points(earlier, brief.points, {}, {});
  since.compared = true;
  since.added = matching.single_candidates.size();
  since.removed = matching.single_bases.size();
  std::vector<Contest> contests;
  std::vector<const PointSummary*> befores;
  std::vector<const PointSummary*> nows;
  for (const Matching::Match& match : matching.matches) {
    const PointSummary& before = earlier[match.base];
    const PointSummary& now = brief.points[match.candidate];
    if (only_fails(now) && !before.ok.empty()) since.broken.push_back(match.candidate);
    if (only_fails(before) && !now.ok.empty()) since.mended.push_back(match.candidate);
    const size_t count = contests.size();
    for (const std::string& metric : watched_metrics(brief, now)) {
      const auto was = lookup(before.figures, metric);
      const auto is = lookup(now.figures, metric);
      if (!was || !is || !is->better || was->unit != is->unit) continue;
      contests.push_back({&before, &now, metric, *is->better});
      since.changes.push_back({match.candidate, *was, contests.back().ratio(), {}, metric});
    }
    if (has_lost_quality(before, now)) {
      contests.push_back({&before, &now, kQualityKl, Better::lower});
      since.changes.push_back(
          {match.candidate, before.figures.at(kQualityKl), contests.back().ratio(), {}, kQualityKl});
    }
    if (contests.size() == count && (since.broken.empty() || since.broken.back() != match.candidate))
      continue;
    befores.push_back(&before);
    nows.push_back(&now);
  }
  const std::vector<Verdict> verdicts = verdicts_of(contests, kDefaultMargin);
  for (size_t index = 0; index < verdicts.size(); ++index) {
    SinceLastRun::Change& change = since.changes[index];
    // A divergence that was 0 has no ratio, and no noise either.
    change.verdict =
        change.metric == kQualityKl && change.before.median == 0 ? Verdict::slower : verdicts[index];
  }
  std::ranges::stable_sort(since.changes, std::greater{}, [](const SinceLastRun::Change& change) {
    return std::tuple(change.verdict == Verdict::slower, change.verdict == Verdict::faster,
                      std::abs(std::log(change.ratio.estimate().value_or(1))));
  });
  std::ranges::copy_if(since.changes, std::back_inserter(since.worse),
                       [](const auto& change) { return change.verdict == Verdict::slower; });
  std::erase_if(since.changes,
                [&](const SinceLastRun::Change& change) { return change.metric != brief.metric; });
  since.differences = differences(environment_of_all(database, befores), environment_of_all(database, nows));
}

}  // namespace

Brief brief_of(Sqlite& database, const BriefRequest& request) {
  const Transaction snapshot(database);
  const Filter filter(database, request.filter);
  if (request.metric) check_metric_names(database, {*request.metric});
  Brief brief;
  auto rows = all_if_few(database, filter, request.sweep);
  if (!rows) {
    brief.whole = false;
    find_newest_troubles(database, filter, request.sweep, brief);
    return brief;
  }
  const size_t selected = rows->size();
  add_percentiles(database, *rows, {request.metric.value_or("")});
  brief.failures = failures_among(*rows);
  brief.flags = flags_among(*rows);
  brief.points = summarize_points(std::move(*rows));
  brief.metric = request.metric.value_or(commonest_main_metric(brief.points));
  for (const PointSummary& point : brief.points) {
    if (point.figures.contains(brief.metric)) brief.better = point.figures.at(brief.metric).better;
  }
  if (brief.better) brief.best = best_points(brief.points, brief.metric, *brief.better);
  // The last run may have been of other points, or on other hardware.
  constexpr int kMostRunsBack = 5;
  std::optional<SinceLastRun> last;
  std::optional<SweepId> previous = request.sweep;
  for (int back = 0; back < kMostRunsBack && (previous = previous_sweep(database, *previous)); ++back) {
    brief.since = SinceLastRun{.sweep = *previous};
    auto earlier = all_if_few(database, filter, *previous);
    // A filter that names this run's id, commit or time would hide every change.
    const bool unfiltered = earlier && earlier->empty();
    if (unfiltered) earlier = all_if_few(database, Filter(database, ""), *previous);
    if (earlier) add_percentiles(database, *earlier, {brief.metric});
    if (earlier) hold_against(database, summarize_points(std::move(*earlier)), brief);
    if (unfiltered && selected < count_of_sweep(database, request.sweep, selected + 1))
      brief.since->removed = 0;
    if (!earlier || brief.since->added < brief.points.size()) return brief;
    if (!last) last = brief.since;
  }
  brief.since = last;
  return brief;
}

}  // namespace nightbench
