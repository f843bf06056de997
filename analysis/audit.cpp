#include "analysis/audit.h"

#include <algorithm>
#include <cmath>

#include "analysis/environment.h"
#include "analysis/ratio.h"
#include "analysis/spilling.h"
#include "core/fingerprint.h"

namespace nightbench {
namespace {

// Runs of one series on other nights or machines are expected to differ by less.
constexpr double kTimingMargin = 0.05;

std::string where_run(const Result& result) {
  return fmt::format("{} ({}, {}, commit {})", result.id.text,
                     result.params.contains("engine") ? param(result.params, "engine").spelled() : "imported",
                     result.job.hardware_class.empty() ? "unknown hardware" : result.job.hardware_class.text,
                     abbreviated(result.code.commit.value_or("unknown")));
}

// Fingerprints that should be the same: of one config, fingerprint version, precision and quantization.
struct OutputGroup {
  std::optional<Precision> precision;
  std::optional<std::string> quantization;
  std::map<std::vector<double>, Rows::Indices> by_fingerprint;

  std::string name() const {
    return (precision ? name_of(*precision) : "an unknown precision") +
           (quantization ? " (" + *quantization + ")" : "");
  }
  bool is_quantized() const {
    return quantization || precision == Precision::int8 || precision == Precision::int4;
  }
};

struct Gap {
  double distance = 0;
  uint32_t one = 0;  // among the audit's results
  uint32_t other = 0;
};

Gap widest_gap(const OutputGroup& a, const OutputGroup& b) {
  std::optional<Gap> widest;
  for (const auto& [ours, our_results] : a.by_fingerprint) {
    for (const auto& [theirs, their_results] : b.by_fingerprint) {
      const double distance = ours.size() != theirs.size()            ? HUGE_VAL
                              : b.is_quantized() && !a.is_quantized() ? relative_error(theirs, ours)
                                                                      : fingerprint_distance(ours, theirs);
      if (!widest || distance > widest->distance)
        widest = {distance, our_results.front(), their_results.front()};
    }
  }
  return widest.value();
}

Bounds of_checkpoint(const std::string& sha256) {
  return {Bounds::Kind::between, {}, "checkpoint_sha256", sha256, sha256};
}

// Up to `most` results of a checkpoint, the newest first.
std::vector<ResultRow> newest_of_checkpoint(Sqlite& database, const std::string& sha256, size_t most) {
  std::vector<ResultRow> rows;
  for_each_newest(database, of_checkpoint(sha256), INT64_MAX, SIZE_MAX, [&](ResultRow&& row) {
    if (row.checkpoint_sha256 == sha256) rows.push_back(std::move(row));
    return rows.size() < most;
  });
  return rows;
}

// So many of a checkpoint's newest results are asked for the hash of its tensors.
constexpr size_t kMostAskedForTensors = 100;

std::optional<std::string> tensors_of(Sqlite& database, const std::string& sha256) {
  for (const ResultRow& row : newest_of_checkpoint(database, sha256, kMostAskedForTensors)) {
    if (auto hash = whole_result(database, row).checkpoint.value().tensors_sha256) return hash;
  }
  return std::nullopt;
}

// It reads each record once, and keeps of it only the result's index under what it should agree with.
class Auditor {
 public:
  Auditor(Sqlite& database, const std::string& sha256) : database_(database), audit_{sha256, {}, {}} {
    std::vector<ResultId> retracted;
    RowSpill rows;
    for_each_result(database, of_checkpoint(sha256), [&](const ResultRow& row) {
      if (row.checkpoint_sha256 != sha256) return;
      if (row.retraction) return retracted.push_back(row.id);
      note(row, whole_result(database, row), static_cast<uint32_t>(rows.size()));
      rows.add(row);
    });
    audit_.results = rows.rows();
    agreeing_.resize(rows.size());
    if (!retracted.empty())
      find(FindingKind::retracted, Severity::warning,
           fmt::format("Left out, as retracted: {}.", counted(retracted.size(), "result")), retracted);
  }

  Audit run() && {
    check_fingerprints();
    check_tokens();
    check_timings();
    check_names();
    check_tensors();
    list(FindingKind::wrong_output, Severity::disagreement, "The engine found its own output wrong");
    list(FindingKind::unknown_commit, Severity::warning, "The commit is unknown");
    list(FindingKind::dirty_commit, Severity::warning, "The code had changes that were not committed");
    list(FindingKind::no_output_check, Severity::warning, "There is no output check");
    std::ranges::stable_sort(audit_.findings, {}, &AuditFinding::severity);
    audit_.agreeing = static_cast<size_t>(std::ranges::count(agreeing_, true));
    const Severity gravest = audit_.findings.empty() ? Severity::note : audit_.findings.front().severity;
    if (gravest == Severity::failure) audit_.verdict = AuditVerdict::not_reproducible;
    if (gravest > Severity::disagreement && audit_.agreeing >= 2) audit_.verdict = AuditVerdict::reproducible;
    return std::move(audit_);
  }

 private:
  // A retry does not undo an output, so superseded results count, except for their timings.
  void note(const ResultRow& row, const Result& result, uint32_t index) {
    const Checkpoint& checkpoint = result.checkpoint.value();
    if (result.params.contains("model")) names_.insert(param(result.params, "model").spelled());
    if (checkpoint.config_sha256) configs_.emplace(*checkpoint.config_sha256, result.id);
    if (checkpoint.tensors_sha256) newest_tensors_ = {*checkpoint.tensors_sha256, index};
    if (row.is_ok() && !row.superseded)
      timed_[row.series_id.text + row.code_commit + row.traits.folder.value_or("")].push_back(index);
    if (result.status == Status::wrong_output) listed_[FindingKind::wrong_output].push_back(result.id);
    if (result.status != Status::ok) return;
    const bool has_fingerprint = result.output.fingerprint && !result.output.fingerprint->empty();
    if (!result.code.commit) listed_[FindingKind::unknown_commit].push_back(result.id);
    if (result.code.dirty == true) listed_[FindingKind::dirty_commit].push_back(result.id);
    if (!result.output.sha256 && !has_fingerprint) listed_[FindingKind::no_output_check].push_back(result.id);
    if (result.output.sha256) {
      outputs_[fmt::format("Series {} at commit {}", result.series_id.text,
                           abbreviated(result.code.commit.value_or("unknown")))][*result.output.sha256]
          .push_back(index);
    }
    if (!has_fingerprint) return;
    const OutputGroup blank{precision_of(result), quantization_of(result), {}};
    models_[fmt::format("{} {}", checkpoint.config_sha256.value_or(""),
                        result.output.fingerprint_version.value_or(0))]
        .emplace(blank.name(), blank)
        .first->second.by_fingerprint[*result.output.fingerprint]
        .push_back(index);
  }

  Result result_at(uint32_t index) { return whole_result(database_, *audit_.results.at(index)); }

  void note_agreement(const Rows::Indices& results) {
    if (results.size() < 2) return;
    for (const uint32_t index : results) agreeing_[index] = true;
  }

  void find(FindingKind kind, Severity severity, std::string message, std::vector<ResultId> evidence) {
    audit_.findings.push_back({kind, severity, std::move(message), std::move(evidence)});
  }

  void list(FindingKind kind, Severity severity, const char* what) {
    std::vector<ResultId>& ids = listed_[kind];
    const std::string message = fmt::format("{} in {}.", what, counted(ids.size(), "result"));
    if (!ids.empty()) find(kind, severity, message, std::move(ids));
  }

  void check_fingerprints() {
    for (const auto& [model, groups] : models_) {
      for (auto group = groups.begin(); group != groups.end(); ++group) {
        check_within(group->second);
        for (auto other = std::next(group); other != groups.end(); ++other)
          check_across(group->second, other->second);
        check_drift(group->second, groups);
      }
    }
  }

  void check_within(const OutputGroup& group) {
    const Gap gap = widest_gap(group, group);
    if (const double tolerance = fingerprint_tolerance(group.precision, group.is_quantized());
        gap.distance > tolerance) {
      const Result one = result_at(gap.one);
      const Result other = result_at(gap.other);
      find(FindingKind::fingerprints_differ, Severity::failure,
           fmt::format("At {}, the logits of {} and {} differ by {:.2g}, and the tolerance is {}.",
                       group.name(), where_run(one), where_run(other), gap.distance, tolerance),
           {one.id, other.id});
      return;
    }
    Rows::Indices all;
    for (const auto& entry : group.by_fingerprint)
      all.insert(all.end(), entry.second.begin(), entry.second.end());
    note_agreement(all);
  }

  void check_across(const OutputGroup& a, const OutputGroup& b) {
    if (a.is_quantized() || b.is_quantized()) return;
    const Gap gap = widest_gap(a, b);
    const double tolerance = std::max(fingerprint_tolerance(a.precision), fingerprint_tolerance(b.precision));
    if (gap.distance <= tolerance) return;
    const Result one = result_at(gap.one);
    const Result other = result_at(gap.other);
    find(FindingKind::precisions_differ, Severity::disagreement,
         fmt::format("The logits of {} at {} and {} at {} differ by {:.2g}, and the tolerance is {}.",
                     where_run(one), a.name(), where_run(other), b.name(), gap.distance, tolerance),
         {one.id, other.id});
  }

  // From the engine's own figure, or else from the most exact results that there are.
  void check_drift(const OutputGroup& group, const std::map<std::string, OutputGroup>& groups) {
    if (!group.is_quantized()) return;
    const ResultRow row = *audit_.results.at(group.by_fingerprint.begin()->second.front());
    std::optional<double> drift;
    for (const Precision exact : {Precision::bf16, Precision::fp16, Precision::fp32}) {
      if (groups.contains(name_of(exact))) drift = widest_gap(groups.at(name_of(exact)), group).distance;
    }
    if (row.metrics.contains("quality.logit_error")) drift = row.metrics.at("quality.logit_error").median;
    if (drift) {
      find(FindingKind::quantization_drift, Severity::note,
           fmt::format("At {}, the logits are {:.2g} from those of the original weights.", group.name(),
                       *drift),
           {row.id});
    }
  }

  void check_tokens() {
    for (const auto& [series, outputs] : outputs_) {
      if (outputs.size() == 1) note_agreement(outputs.begin()->second);
      if (outputs.size() == 1) continue;
      auto examples =
          mapped(outputs, [&](const auto& entry) { return audit_.results.at(entry.second.front())->id; });
      find(FindingKind::tokens_differ, Severity::disagreement,
           fmt::format("{} gave {} different outputs.", series, outputs.size()), examples);
    }
  }

  // The fastest of a series' runs against the slowest, where a run is one machine's part in one sweep.
  void check_timings() {
    for (const auto& [series, indices] : timed_) {
      std::map<std::string, Rows::Indices> runs;
      for (const uint32_t index : indices) {
        const Rows::Item row = audit_.results.at(index);
        runs[row->sweep_id.text + row->machine_id.text].push_back(index);
      }
      PointSpill spill;
      const auto points_of = [&](const auto& run) {
        return spill.summarize(audit_.results.picked(run.second));
      };
      const std::vector<std::string> metrics = followed_metrics(*points_of(*runs.begin()).front());
      if (metrics.empty()) continue;
      const std::string& metric = metrics.front();
      // A quality score has its windows for trials, however few results there are.
      if (!is_scored_metric(metric))
        std::erase_if(runs, [](const auto& run) { return run.second.size() < 3; });
      const Points all = concatenated(mapped(runs, points_of));
      std::vector<std::pair<double, size_t>>
          points;  // the median and the index of each that has enough trials
      for (size_t index = 0; const PointSummary& point : all) {
        if (trials_of(point, metric).size() >= 3) points.emplace_back(point.figures.at(metric).median, index);
        ++index;
      }
      if (points.size() < 2) continue;
      const Points::Item low = all.at(std::ranges::min(points).second);
      const Points::Item high = all.at(std::ranges::max(points).second);
      const Ratio ratio(trials_of(*low, metric), trials_of(*high, metric), Better::lower);
      // They were picked as the two furthest apart, from so many pairs.
      const auto pairs = static_cast<double>(points.size() * (points.size() - 1)) / 2;
      if (ratio.p_slower_than(kTimingMargin) >
          std::max(Gate::kLevel / pairs, std::min(ratio.least_p(), 0.002)))
        continue;
      const auto run_of = [](const PointSummary& point) {
        return fmt::format("sweep {} on {}", point.example.sweep_id.text, point.example.machine_name);
      };
      find(FindingKind::timings_differ, Severity::warning,
           fmt::format("In series {} at one commit, {} of {} is {:.3g} times that of {}.",
                       low->example.series_id.text, metric, run_of(*high), ratio.estimate().value(),
                       run_of(*low)),
           {high->typical, low->typical});
    }
  }

  void check_names() {
    const auto warn_of_several = [&](FindingKind kind, const std::string& what,
                                     const std::map<std::string, ResultId>& hashes) {
      std::vector<std::string> shown;
      std::vector<ResultId> examples;
      for (const auto& [hash, result] : hashes) {
        shown.push_back(abbreviated(hash));
        examples.push_back(result);
      }
      if (hashes.size() > 1)
        find(kind, Severity::warning, fmt::format("{}: {}.", what, shorten(join(shown, ", "), 300)),
             examples);
    };
    for (const std::string& name : names_) {
      warn_of_several(FindingKind::name_has_several_hashes,
                      fmt::format("The name {} stands for several sets of weights", name),
                      checkpoints_named(database_, name));
    }
    warn_of_several(FindingKind::several_configs,
                    "These weights ran under several configs, whose outputs are not compared", configs_);
  }

  void check_tensors() {
    if (!newest_tensors_ || newest_tensors_->second + kMostAskedForTensors < audit_.results.size()) return;
    const std::string& tensors = newest_tensors_->first;
    for (const std::string& other : find_checkpoints(database_, tensors)) {
      if (other == audit_.checkpoint) continue;
      const ResultRow newest = newest_of_checkpoint(database_, other, 1).at(0);
      find(FindingKind::same_tensors, Severity::note,
           fmt::format("Checkpoint {} ({}) holds the same tensors, {}, in other files.", abbreviated(other),
                       newest.model, abbreviated(tensors)),
           {newest.id});
    }
  }

  Sqlite& database_;
  Audit audit_;
  // An index is one into audit_.results.
  std::map<std::string, std::map<std::string, OutputGroup>> models_;  // by config and version, and by name()
  std::map<std::string, std::map<std::string, Rows::Indices>> outputs_;  // by series and commit, and by hash
  std::map<std::string, Rows::Indices> timed_;                           // by series, commit and folder
  std::map<FindingKind, std::vector<ResultId>> listed_;
  std::set<std::string> names_;
  std::map<std::string, ResultId> configs_;
  std::optional<std::pair<std::string, size_t>> newest_tensors_;  // their hash, and the result's index
  std::vector<bool> agreeing_;
};

}  // namespace

std::string resolve_checkpoint(Sqlite& database, const std::string& prefix) {
  const std::vector<std::string> hashes = find_checkpoints(database, lowercase(prefix));
  if (hashes.empty()) throw input_error("no result is from weights with the hash {}", prefix);
  if (hashes.size() == 1 || std::ranges::count(hashes, lowercase(prefix)) > 0)
    return hashes.size() == 1 ? hashes.front() : lowercase(prefix);
  if (const auto tensors = tensors_of(database, hashes.front());
      tensors && find_checkpoints(database, *tensors) == hashes && tensors->starts_with(lowercase(prefix)))
    return hashes.front();
  throw input_error("{} fits {} checkpoints, so name one of them: {}", prefix, hashes.size(),
                    shorten(join(hashes, ", "), 660));
}

Audit audit_checkpoint(Sqlite& database, const std::string& sha256) {
  const Transaction snapshot(database);
  return Auditor(database, sha256).run();
}

}  // namespace nightbench
