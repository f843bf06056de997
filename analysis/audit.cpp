#include "analysis/audit.h"

#include <algorithm>
#include <cmath>

#include "analysis/environment.h"
#include "analysis/ratio.h"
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
  std::map<std::vector<double>, std::vector<const Result*>> by_fingerprint;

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
  const Result* one = nullptr;
  const Result* other = nullptr;
};

Gap widest_gap(const OutputGroup& a, const OutputGroup& b) {
  Gap widest;
  for (const auto& [ours, our_results] : a.by_fingerprint) {
    for (const auto& [theirs, their_results] : b.by_fingerprint) {
      const double distance = ours.size() != theirs.size()            ? HUGE_VAL
                              : b.is_quantized() && !a.is_quantized() ? relative_error(theirs, ours)
                                                                      : fingerprint_distance(ours, theirs);
      if (widest.one == nullptr || distance > widest.distance)
        widest = {distance, our_results.front(), their_results.front()};
    }
  }
  return widest;
}

// The hash of a checkpoint's tensors, from the newest of its results that has one.
std::optional<std::string> tensors_of(Sqlite& database, const std::vector<ResultRow>& results) {
  constexpr size_t kMostRead = 100;
  for (size_t back = 1; back <= std::min(results.size(), kMostRead); ++back) {
    if (auto hash = whole_result(database, results[results.size() - back]).checkpoint.value().tensors_sha256)
      return hash;
  }
  return std::nullopt;
}

class Auditor {
 public:
  Auditor(Sqlite& database, const std::string& sha256)
      : database_(database), audit_{sha256, results_of_checkpoint(database, sha256), {}} {
    std::vector<ResultId> retracted;
    std::erase_if(audit_.results, [&](const ResultRow& row) {
      if (row.retraction) retracted.push_back(row.id);
      return row.retraction.has_value();
    });
    if (!retracted.empty())
      find(FindingKind::retracted, Severity::warning,
           fmt::format("Left out, as retracted: {}.", counted(retracted.size(), "result")), retracted);
    for (const ResultRow& row : audit_.results) {
      Result& result = results_.emplace_back(whole_result(database, row));
      result.metrics.clear();
      result.discarded.clear();
    }
  }

  Audit run() && {
    check_fingerprints();
    check_tokens();
    check_timings();
    check_names();
    check_tensors();
    const auto is_ok = [](const Result& result) { return result.status == Status::ok; };
    list(FindingKind::wrong_output, Severity::disagreement, "The engine found its own output wrong",
         [](const Result& result) { return result.status == Status::wrong_output; });
    list(FindingKind::unknown_commit, Severity::warning, "The commit is unknown",
         [&](const Result& result) { return is_ok(result) && !result.code.commit; });
    list(FindingKind::dirty_commit, Severity::warning, "The code had changes that were not committed",
         [&](const Result& result) { return is_ok(result) && result.code.dirty == true; });
    list(FindingKind::no_output_check, Severity::warning, "There is no output check",
         [&](const Result& result) {
           return is_ok(result) && !result.output.sha256 && !has_fingerprint(result);
         });
    std::ranges::stable_sort(audit_.findings, {}, &AuditFinding::severity);
    audit_.agreeing = agreeing_.size();
    const Severity gravest = audit_.findings.empty() ? Severity::note : audit_.findings.front().severity;
    if (gravest == Severity::failure) audit_.verdict = AuditVerdict::not_reproducible;
    if (gravest > Severity::disagreement && audit_.agreeing >= 2) audit_.verdict = AuditVerdict::reproducible;
    return std::move(audit_);
  }

 private:
  static bool has_fingerprint(const Result& result) {
    return result.output.fingerprint && !result.output.fingerprint->empty();
  }

  void find(FindingKind kind, Severity severity, std::string message, std::vector<ResultId> evidence) {
    audit_.findings.push_back({kind, severity, std::move(message), std::move(evidence)});
  }

  void list(FindingKind kind, Severity severity, const char* what,
            const std::function<bool(const Result&)>& holds) {
    std::vector<ResultId> ids;
    for (const Result& result : results_) {
      if (holds(result)) ids.push_back(result.id);
    }
    if (!ids.empty())
      find(kind, severity, fmt::format("{} in {}.", what, counted(ids.size(), "result")), ids);
  }

  // A retry does not undo an output, so superseded results count here.
  void check_fingerprints() {
    std::map<std::string, std::map<std::string, OutputGroup>> models;
    for (const Result& result : results_) {
      if (result.status != Status::ok || !has_fingerprint(result)) continue;
      const OutputGroup blank{precision_of(result), quantization_of(result), {}};
      const std::string model = fmt::format("{} {}", result.checkpoint->config_sha256.value_or(""),
                                            result.output.fingerprint_version.value_or(0));
      models[model]
          .emplace(blank.name(), blank)
          .first->second.by_fingerprint[*result.output.fingerprint]
          .push_back(&result);
    }
    for (const auto& [model, groups] : models) {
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
      find(FindingKind::fingerprints_differ, Severity::failure,
           fmt::format("At {}, the logits of {} and {} differ by {:.2g}, and the tolerance is {}.",
                       group.name(), where_run(*gap.one), where_run(*gap.other), gap.distance, tolerance),
           {gap.one->id, gap.other->id});
      return;
    }
    std::vector<const Result*> all;
    for (const auto& entry : group.by_fingerprint)
      all.insert(all.end(), entry.second.begin(), entry.second.end());
    if (all.size() > 1) agreeing_.insert(all.begin(), all.end());
  }

  void check_across(const OutputGroup& a, const OutputGroup& b) {
    if (a.is_quantized() || b.is_quantized()) return;
    const Gap gap = widest_gap(a, b);
    const double tolerance = std::max(fingerprint_tolerance(a.precision), fingerprint_tolerance(b.precision));
    if (gap.distance <= tolerance) return;
    find(FindingKind::precisions_differ, Severity::disagreement,
         fmt::format("The logits of {} at {} and {} at {} differ by {:.2g}, and the tolerance is {}.",
                     where_run(*gap.one), a.name(), where_run(*gap.other), b.name(), gap.distance, tolerance),
         {gap.one->id, gap.other->id});
  }

  // From the engine's own figure, or else from the most exact results that there are.
  void check_drift(const OutputGroup& group, const std::map<std::string, OutputGroup>& groups) {
    if (!group.is_quantized()) return;
    const Result& example = *group.by_fingerprint.begin()->second.front();
    const ResultRow& row = audit_.results[static_cast<size_t>(&example - results_.data())];
    std::optional<double> drift;
    for (const Precision exact : {Precision::bf16, Precision::fp16, Precision::fp32}) {
      if (groups.contains(name_of(exact))) drift = widest_gap(groups.at(name_of(exact)), group).distance;
    }
    if (row.metrics.contains("quality.logit_error")) drift = row.metrics.at("quality.logit_error").median;
    if (drift) {
      find(FindingKind::quantization_drift, Severity::note,
           fmt::format("At {}, the logits are {:.2g} from those of the original weights.", group.name(),
                       *drift),
           {example.id});
    }
  }

  void check_tokens() {
    std::map<std::string, std::map<std::string, std::vector<const Result*>>> by_series;
    for (const Result& result : results_) {
      if (result.status == Status::ok && result.output.sha256) {
        by_series[fmt::format("Series {} at commit {}", result.series_id.text,
                              abbreviated(result.code.commit.value_or("unknown")))][*result.output.sha256]
            .push_back(&result);
      }
    }
    for (const auto& [series, outputs] : by_series) {
      const std::vector<const Result*>& first = outputs.begin()->second;
      if (outputs.size() == 1 && first.size() > 1) agreeing_.insert(first.begin(), first.end());
      if (outputs.size() == 1) continue;
      auto examples = mapped(outputs, [&](const auto& entry) { return entry.second.front()->id; });
      find(FindingKind::tokens_differ, Severity::disagreement,
           fmt::format("{} gave {} different outputs.", series, outputs.size()), examples);
    }
  }

  // The fastest of a series' runs against the slowest, where a run is one machine's part in one sweep.
  void check_timings() {
    std::map<std::string, std::map<std::string, std::vector<ResultRow>>> by_series;
    for (const ResultRow& row : audit_.results) {
      if (row.is_ok() && !row.superseded)
        by_series[row.series_id.text + row.code_commit + row.traits.folder.value_or("")]
                 [row.sweep_id.text + row.machine_id.text]
                     .push_back(row);
    }
    for (auto& [series, runs] : by_series) {
      std::vector<PointSummary> points;
      for (auto& run : runs)
        std::ranges::move(summarize_points(std::move(run.second)), std::back_inserter(points));
      const std::vector<std::string> metrics = followed_metrics(points.front());
      if (metrics.empty()) continue;
      const std::string& metric = metrics.front();
      std::erase_if(points, [&](const PointSummary& point) { return trials_of(point, metric).size() < 3; });
      if (points.size() < 2) continue;
      const auto [low, high] = std::ranges::minmax_element(
          points, {}, [&](const PointSummary& point) { return point.figures.at(metric).median; });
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
    std::set<std::string> names;
    std::map<std::string, ResultId> configs;
    for (const Result& result : results_) {
      if (result.params.contains("model")) names.insert(param(result.params, "model").spelled());
      if (result.checkpoint->config_sha256) configs.emplace(*result.checkpoint->config_sha256, result.id);
    }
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
    for (const std::string& name : names) {
      warn_of_several(FindingKind::name_has_several_hashes,
                      fmt::format("The name {} stands for several sets of weights", name),
                      checkpoints_named(database_, name));
    }
    warn_of_several(FindingKind::several_configs,
                    "These weights ran under several configs, whose outputs are not compared", configs);
  }

  void check_tensors() {
    const auto tensors = tensors_of(database_, audit_.results);
    for (const std::string& other :
         tensors ? find_checkpoints(database_, *tensors) : std::vector<std::string>()) {
      if (other == audit_.checkpoint) continue;
      const ResultRow newest = results_of_checkpoint(database_, other).back();
      find(FindingKind::same_tensors, Severity::note,
           fmt::format("Checkpoint {} ({}) holds the same tensors, {}, in other files.", abbreviated(other),
                       newest.model, abbreviated(*tensors)),
           {newest.id});
    }
  }

  Sqlite& database_;
  Audit audit_;
  std::vector<Result> results_;  // as audit_.results, without their samples
  std::set<const Result*> agreeing_;
};

}  // namespace

std::string resolve_checkpoint(Sqlite& database, const std::string& prefix) {
  const std::vector<std::string> hashes = find_checkpoints(database, lowercase(prefix));
  if (hashes.empty()) throw input_error("no result is from weights with the hash {}", prefix);
  if (hashes.size() == 1 || std::ranges::count(hashes, lowercase(prefix)) > 0)
    return hashes.size() == 1 ? hashes.front() : lowercase(prefix);
  if (const auto tensors = tensors_of(database, results_of_checkpoint(database, hashes.front()));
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
