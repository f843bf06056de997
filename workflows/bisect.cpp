#include "workflows/bisect.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare.h"
#include "analysis/filter.h"
#include "analysis/percentiles.h"
#include "base/digest.h"
#include "base/json.h"
#include "coordinator/scheduling/active_sweep.h"
#include "workflows/bundles.h"

namespace nightbench {
namespace {

// Rounds a sweep. Few, since the last may run past the one that decides.
constexpr int kRoundsAtOnce = 4;

std::vector<std::string> with_commits(std::vector<std::string> sets,
                                      const std::vector<std::string>& commits) {
  sets.insert(sets.end(),
              {"commit=" + to_json_text(commits), "pair_on=commit", fmt::format("trials={}", kRoundsAtOnce)});
  return sets;
}

class Bisector {
 public:
  Bisector(Client& client, const BisectRequest& request, const Notice& notice,
           const DownloadProgress& progress)
      : client_(client), request_(request), notice_(notice), whole_(read_whole_range(request, notice)) {
    pin_models(whole_, notice, progress);
    const Submission& submission = whole_.submission;
    const Commit good = submission.sources.begin()->second.commits.at(request.good);
    report_.commits = submission.ranges.begin()->second;
    if (submission.sources.begin()->second.commits.at(report_.commits.front()).number != good.number + 1)
      notice(
          "warning: the good commit is not a first parent on the way to the bad one, so the first suspect "
          "may stand for a merge");
    report_.commits.insert(report_.commits.begin(), good.hash);
    whole_.submission.sources.begin()->second.commits[good.hash] = good;
    report_.metric = request.metric.value_or("");
    tried_again_ = {0, report_.commits.size() - 1};

    const std::string workloads = submission.workloads.empty() ? "" : to_json_text(submission.workloads);
    report_.name = "bisect-" + short_hash(canonical_json({submission.text + workloads, request.sets,
                                                          submission.folder, encode(submission.models),
                                                          encode(submission.shipped), report_.commits}))
                                   .substr(0, 12);
  }

  BisectReport run(const RunSweep& run_sweep) && {
    BisectEvidence evidence = read_evidence();
    if (!evidence.rounds.empty())
      notice_(fmt::format("Going on with {}, which has {}.", report_.name,
                          counted(evidence.rounds.size(), "round")));
    for (;;) {
      const Bisection& state = report_.bisection =
          bisect_commits(report_.commits.size(), evidence, request_.margin, request_.most_rounds);
      for (const Bisection::Step& step : state.steps) tell_once(step);
      if (state.outcome == Bisection::Outcome::one_of && try_again(state.suspects)) {
        evidence = read_evidence();
        continue;
      }
      if (state.wanted.empty() || !run_sweep(sweep_of(state.wanted))) return std::move(report_);
      const BisectEvidence before = std::exchange(evidence, read_evidence());
      if (evidence.rounds.size() == before.rounds.size() && evidence.broken == before.broken)
        throw environment_error("a sweep of {} gave no whole round{}", report_.name,
                                last_error_.empty() ? "" : ": " + last_error_);
    }
  }

 private:
  static SweepRequest read_whole_range(const BisectRequest& request, const Notice& notice) {
    if (request.good.find("..") != std::string::npos || request.bad.find("..") != std::string::npos)
      throw input_error("--good and --bad each name one revision");
    SweepRequest whole = with_context("with --good and --bad as the sweep's commits", [&] {
      return read_sweep(
          {request.file, with_commits(request.sets, {request.good, request.good + ".." + request.bad})},
          notice);
    });
    if (whole.plan->pairs() != 1) {
      std::set<std::string> varying = whole.plan->varying();
      varying.erase("commit");
      throw input_error("bisect follows one point, and this sweep varies {}; fix that with --set",
                        join({varying.begin(), varying.end()}, ", "));
    }
    return whole;
  }

  SweepRequest sweep_of(const std::vector<size_t>& wanted) const {
    auto hashes = mapped(wanted, [&](const size_t commit) { return report_.commits[commit]; });
    Submission submission = whole_.submission;
    submission.id = {random_hex(12)};
    submission.sets.resize(request_.sets.size());  // those have their secrets masked
    submission.sets = with_commits(submission.sets, hashes);
    submission.sets.push_back("name=" + report_.name);
    // Bisecting decides its own trials.
    const SweepDefinition& sweep = whole_.plan->definition();
    for (const auto& [key, is_set] :
         {std::pair("gate", sweep.gate.has_value()), {"goal", sweep.goal.has_value()}}) {
      if (is_set) submission.sets.push_back(fmt::format("{}=false", key));
    }
    submission.ranges.clear();
    return {submission, plan_of(submission)};
  }

  void tell_once(const Bisection::Step& step) {
    const std::string text =
        fmt::format("{} is {}{}", report_.commits[step.commit].substr(0, 12), step.verdict,
                    step.verdict == "broken" ? ", and is skipped: " + errors_[step.commit]
                                             : fmt::format(", after {}", counted(step.rounds, "round")));
    if (told_.insert(text).second) notice_(text);
  }

  // Whether any of them had failed before this command, and has not been tried since.
  bool try_again(const std::vector<size_t>& commits) {
    const size_t before = tried_again_.size();
    for (const auto& entry : old_failures_.value()) {
      if (std::ranges::count(commits, entry.second) > 0) tried_again_.insert(entry.second);
    }
    return tried_again_.size() > before;
  }

  size_t commit_of(const ResultRow& row) const {
    return static_cast<size_t>(std::ranges::find(report_.commits, param(row.params, "commit").text()) -
                               report_.commits.begin());
  }

  // What a build lacked may have been installed since.
  void forget_old_failures(std::vector<ResultRow>& rows) {
    if (!old_failures_) {
      old_failures_.emplace();
      for (const ResultRow& row : rows) {
        if (!row.is_ok()) old_failures_->emplace(row.id.text, commit_of(row));
      }
    }
    std::erase_if(rows, [&](const ResultRow& row) {
      return old_failures_->contains(row.id.text) && tried_again_.contains(commit_of(row));
    });
  }

  void check_metric(const ResultRow& of_good_end) {
    if (report_.metric.empty())
      report_.metric = followed_metrics(summarize_points({of_good_end}).at(0)).at(0);
    auto names = keys_of(of_good_end.metrics);
    if (!of_good_end.metrics.contains(report_.metric))
      throw input_error("the good commit has no metric '{}'{}", report_.metric,
                        suggestion_or_list(report_.metric, names));
  }

  double log_cost(const ResultRow& row) const {
    if (!row.metrics.contains(report_.metric)) return NAN;
    const MetricMedian& metric = row.metrics.at(report_.metric);
    return (direction_of(report_.metric, row.better(report_.metric), request_.better) == Better::lower ? 1
                                                                                                       : -1) *
           std::log(metric.median);
  }

  BisectEvidence read_evidence() {
    const bool has_database = !client_.database() || std::filesystem::exists(client_.database()->file());
    Sqlite database = database_of(has_database ? client_.results("sweep_name = " + report_.name)
                                               : LazyList<StoredResult>());
    std::vector<ResultRow> rows = select_results(database, "status not in (skipped, cancelled)");
    forget_old_failures(rows);
    add_percentiles(database, rows, {report_.metric});
    const auto good =
        std::ranges::find_if(rows, [&](const ResultRow& row) { return row.is_ok() && commit_of(row) == 0; });
    if (good != rows.end()) check_metric(*good);
    BisectEvidence evidence;
    std::map<std::string, size_t> rounds;
    std::map<size_t, int> balance;  // of trials that gave the metric over those that did not
    std::set<std::string> classes;
    for (const ResultRow& row : rows) {
      const size_t commit = commit_of(row);
      const double cost = row.is_ok() ? log_cost(row) : NAN;
      classes.insert(row.hardware_class.text);
      balance[commit] += std::isfinite(cost) ? 1 : -1;
      if (!std::isfinite(cost))
        errors_[commit] = row.is_ok() ? fmt::format("it has no {} above zero", report_.metric) : row.error;
      if (row.pair_id.empty()) continue;
      const size_t round = rounds.emplace(row.pair_id.text, rounds.size()).first->second;
      evidence.rounds.resize(rounds.size());
      evidence.rounds[round][commit] = cost;
    }
    std::erase_if(evidence.rounds, [](const std::map<size_t, double>& round) {
      return std::ranges::any_of(round, [](const auto& entry) { return !std::isfinite(entry.second); });
    });
    if (classes.size() > 1)
      throw input_error("it ran on several hardware classes; choose one with --set run_on.classes=, from {}",
                        join({classes.begin(), classes.end()}, ", "));
    for (const auto& [commit, surplus] : balance) {
      if (surplus >= 0) continue;
      evidence.broken.insert(commit);
      if (commit == 0 || commit + 1 == report_.commits.size())
        throw input_error("the {} commit cannot be measured: {}; nightbench logs {} --failed says more",
                          commit == 0 ? "good" : "bad", errors_[commit], report_.name);
    }
    for (const ResultRow& row : select_results(database, "status != ok")) last_error_ = row.error;
    return evidence;
  }

  Client& client_;
  const BisectRequest& request_;
  const Notice& notice_;
  SweepRequest whole_;
  BisectReport report_;
  std::map<size_t, std::string> errors_;
  std::string last_error_;
  std::set<std::string> told_;
  std::optional<std::map<std::string, size_t>> old_failures_;  // their commits, by result
  std::set<size_t> tried_again_;                               // the commits that the answer hangs on
};

}  // namespace

BisectReport run_bisect(Client& client, const BisectRequest& request, const RunSweep& run,
                        const Notice& notice, const DownloadProgress& progress) {
  return Bisector(client, request, notice, progress).run(run);
}

}  // namespace nightbench
