#include "web/visit.h"

#include <algorithm>

#include "client/liveness.h"
#include "storage/sweeps.h"
#include "views/history_tables.h"

namespace nightbench {
namespace {

size_t page_size(const Address& address, size_t usual) {
  constexpr int64_t kMostRows = 1000;
  return static_cast<size_t>(address.count("limit", static_cast<int64_t>(usual), kMostRows));
}

}  // namespace

std::string Visit::filter() const {
  return report != nullptr ? report->filter : address.get("filter").value_or("");
}

Paging Visit::paging(size_t total, size_t usual_size) const {
  const size_t size = page_size(address, usual_size);
  const auto page = static_cast<size_t>(address.count("page", 1, 1'000'000'000));
  Paging paging{std::min((page - 1) * size, total), std::min(page * size, total), total};
  if (page > 1) paging.previous = address.with("page", page == 2 ? "" : std::to_string(page - 1));
  if (paging.end < total) paging.next = address.with("page", std::to_string(page + 1));
  return paging;
}

std::vector<SweepId> Visit::sweeps() const {
  return report != nullptr ? report->sweeps : all_sweeps(database);
}

SweepEntry Visit::sweep(const std::string& reference) const {
  auto entry = find_sweep_entry(database, reference);
  if (!entry) throw NotFound(fmt::format("no sweep has the name or id '{}'", shorten(reference, 200)));
  check_serving(path, database, entry->progress);
  return *entry;
}

Brief Visit::brief(const SweepId& sweep) const {
  return brief_of(database, {sweep, filter(), address.get("metric")});
}

Slice Visit::results() const {
  return Filter(database, filter(), Judging::single_results)
      .newest(database, page_size(address, 50), {}, address.count("before", INT64_MAX, int64_t{1} << 53));
}

StoredResult Visit::result() const {
  auto stored = find_result(database, subject);
  if (!stored) throw NotFound(fmt::format("no result has the id '{}'", shorten(subject, 200)));
  return without_secrets(*stored);
}

Histories Visit::histories(bool is_of_all_guarded) const {
  HistoryRequest request{.metric = address.get("metric"), .is_of_all_guarded = is_of_all_guarded};
  if (request.metric) check_metric_names(database, {*request.metric});
  if (const auto by = address.get("by"))
    request.axis = with_context("by", [&] { return parse_name<HistoryAxis>(*by); });
  Slice slice = Filter(database, filter()).newest(database, kMostResultsAtOnce);
  // The oldest sweep may have been cut, which would change its figures.
  if (slice.next && !slice.rows.empty()) {
    const std::string oldest = slice.rows.back().sweep_id.text;
    std::erase_if(slice.rows, [&](const ResultRow& row) { return row.sweep_id.text == oldest; });
  }
  std::ranges::reverse(slice.rows);
  Histories histories{histories_of(database, std::move(slice.rows), request), !slice.next};
  put_changed_first(histories.list);
  return histories;
}

std::vector<OpenRegression> Visit::regressions() const {
  constexpr Seconds kLongestKept = 300;
  if (kept_regressions == nullptr || !address.query.empty())
    return open_regressions(database, histories(true).list);
  KeptRegressions now{{}, chain_length(database), unfinished_sweeps(database), steady_now()};
  KeptRegressions& kept = *kept_regressions;
  const bool is_same_night = !now.unfinished.empty() && now.unfinished == kept.unfinished &&
                             now.made_at < kept.made_at + kLongestKept &&
                             sweep_progress(database, now.unfinished.back()).value().running > 0;
  if (now.results != kept.results && !is_same_night) {
    now.list = open_regressions(database, histories(true).list);
    kept = std::move(now);
  }
  return kept.list;
}

Comparison Visit::comparison() const {
  CompareRequest request{address.get("base").value_or(""), address.get("candidate").value_or(""), filter()};
  if (const auto metric = address.get("metric")) request.metrics = {*metric};
  check_metric_names(database, request.metrics);
  for (const std::string& name : split(address.get("ignore").value_or(""), ',')) {
    if (!trim(name).empty()) request.ignored.emplace_back(trim(name));
  }
  request.is_gate = true;
  request.most_results = kMostResultsAtOnce;
  return compare_results(database, request);
}

std::vector<CheckpointEntry> Visit::checkpoints() const {
  std::vector<CheckpointEntry> entries = all_checkpoints(database);
  if (report != nullptr && report->checkpoints)
    std::erase_if(entries,
                  [&](const CheckpointEntry& entry) { return !report->checkpoints->contains(entry.sha256); });
  return entries;
}

Audit Visit::audit() const {
  const std::string digits = lowercase(subject);
  if (!is_hex(digits, digits.size()) || find_checkpoints(database, digits).empty())
    throw NotFound(fmt::format("no checkpoint has the hash '{}'", shorten(subject, 200)));
  const std::string sha256 = resolve_checkpoint(database, digits);
  if (count_of_checkpoint(database, sha256, kMostResultsAtOnce + 1) > kMostResultsAtOnce)
    throw input_error(
        "these weights have over {} results, which is more than a page audits; run nightbench audit {}",
        kMostResultsAtOnce, abbreviated(sha256));
  return audit_checkpoint(database, sha256);
}

FleetState Visit::fleet() const {
  FleetState fleet{path.coordinator_is_up(), view_agents(path, database)};
  std::ranges::stable_partition(fleet.agents, &AgentView::is_here);
  if (fleet.coordinator_up) fleet.jobs = job_finder.running_jobs(database);
  for (SweepProgress& sweep : progress_of(database, std::nullopt)) {
    check_serving(path, database, sweep);
    if (sweep.state != SweepState::finished) fleet.queue.push_back(std::move(sweep));
  }
  return fleet;
}

std::vector<JobSpan> Visit::last_night() const {
  constexpr size_t kMostSpans = 20'000;
  std::vector<JobSpan> spans = newest_spans(database, kMostSpans);
  if (spans.empty()) return spans;
  // The one stored last, since an agent's clock may be wrong.
  const double end = spans.front().end;
  std::erase_if(spans, [&](const JobSpan& span) { return std::abs(span.end - end) > 86400; });
  std::ranges::stable_sort(spans, {}, &JobSpan::start);
  return spans;
}

}  // namespace nightbench
