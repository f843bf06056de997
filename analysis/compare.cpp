#include "analysis/compare.h"

#include <algorithm>

#include "analysis/environment.h"
#include "analysis/filter.h"
#include "analysis/percentiles.h"
#include "analysis/spilling.h"
#include "analysis/verdicts.h"
#include "core/fingerprint.h"

namespace nightbench {
namespace {

struct ComparedSide {
  Rows rows;
  std::vector<int64_t> positions;  // of the rows, rising
};

// A metric's condition judges the points that both filters leave.
ComparedSide select_side(Sqlite& database, const std::string& side, const CompareRequest& request) {
  const std::string& where = request.where;
  RowSpill rows;
  std::vector<int64_t> positions;
  Filter(database,
         trim(side).empty() || trim(where).empty() ? side + where : fmt::format("({}) and ({})", side, where))
      .for_each(database, [&](ResultRow&& row) {
        if (rows.size() == request.most_results)
          throw input_error("a side has over {} results; narrow it, or use nightbench compare",
                            request.most_results);
        add_percentiles(database, {&row, 1}, request.metrics);
        rows.add(row);
        positions.push_back(row.position);
      });
  return {rows.rows(), std::move(positions)};
}

void refuse_overlap(const ComparedSide& base, const ComparedSide& candidate) {
  const auto shared = std::ranges::count_if(candidate.positions, [&](int64_t position) {
    return std::ranges::binary_search(base.positions, position);
  });
  if (shared > 0)
    throw input_error("both filters select the same {}, and a result cannot be compared with itself",
                      counted(static_cast<size_t>(shared), "result"));
}

std::set<std::string> outputs_of(const PointSummary& point) {
  auto hashes = distinct(point.ok, &ResultRow::output_sha256);
  hashes.erase("");
  return hashes;
}

std::optional<std::string> output_warning(Sqlite& database, const PointSummary& base,
                                          const PointSummary& candidate) {
  const Result ours = whole_result(database, *base.ok.back());
  const Result theirs = whole_result(database, *candidate.ok.back());
  const auto& a = ours.output.fingerprint;
  const auto& b = theirs.output.fingerprint;
  if (a && b && a->size() == b->size() &&
      ours.output.fingerprint_version == theirs.output.fingerprint_version) {
    const double tolerance =
        std::max(fingerprint_tolerance(precision_of(ours), quantization_of(ours).has_value()),
                 fingerprint_tolerance(precision_of(theirs), quantization_of(theirs).has_value()));
    if (const double distance = fingerprint_distance(*a, *b); distance > tolerance)
      return fmt::format("the output differs: logits by {:.2g}", distance);
  }
  const bool same_work = std::ranges::all_of(
      spellings("batch", "prompt_len", "new_tokens", "seed", "policy", "budget", "forced_k"),
      [&](std::string_view name) { return lookup(ours.params, name) == lookup(theirs.params, name); });
  if (!same_work) return std::nullopt;
  const std::set<std::string> before = outputs_of(base);
  const std::set<std::string> after = outputs_of(candidate);
  if (!before.empty() && !after.empty() && before != after) return "the output differs: other tokens";
  return std::nullopt;
}

// Whether a difference in the environment follows from what the user set apart.
bool is_expected(const std::string& name, const std::set<std::string>& intended, bool has_mapped_models) {
  const auto intends = [&](auto... names) { return (intended.contains(names) || ...); };
  const bool other_code = intends("engine", "server", "source");
  if (name == "commit") return other_code || intends("commit", "code_commit");
  if (is_any_of(name, "checkpoint", "config")) return intends("model") || has_mapped_models;
  if (name == "quantization") return intends("precision");
  if (name == "machine" || (name == "GPU links" && intends("gpu_count"))) return true;
  if (name == "server command") return !intended.empty();
  if (name == "folder") return other_code;
  if (is_any_of(name, "driver", "power limit") || name.starts_with("variable ")) return false;
  return other_code || intends("hardware");
}

std::vector<std::string> warnings_for(Sqlite& database, const PointSummary& base,
                                      const PointSummary& candidate, const std::set<std::string>& intended) {
  const bool has_mapped_models =
      base.example.traits.model_mapping && base.example.model != candidate.example.model;
  std::vector<std::string> warnings;
  for (const Difference& difference :
       differences(environment_of(database, base), environment_of(database, candidate))) {
    if (!is_expected(difference.name, intended, has_mapped_models)) warnings.push_back(difference.text());
  }
  if (const auto output = output_warning(database, base, candidate)) warnings.push_back(*output);
  for (const auto& [side, point] : {std::pair("base", &base), std::pair("candidate", &candidate)}) {
    if (const auto error = point->figures.find("quality.logit_error"); error != point->figures.end())
      warnings.push_back(
          fmt::format("the {} has a quality.logit_error of {:.2g}", side, error->second.median));
    if (const auto kl = lookup(point->figures, kQualityKl); kl && kl->median >= kNegligibleKl)
      warnings.push_back(fmt::format("the {} has a quality.kl of {:.2g}", side, kl->median));
    if (const std::string remarks = remarks_on(*point); !remarks.empty())
      warnings.push_back(fmt::format("the {}: {}", side, remarks));
  }
  return warnings;
}

std::vector<std::string> shared_main_metrics(const PointSummary& base, const PointSummary& candidate,
                                             bool is_gate) {
  std::vector<std::string> guarded = guarded_metrics(base, is_gate);
  // A command's rates are left out unless its batch is known, and its times stand for them.
  for (std::string& name : guarded) {
    const std::string time = name.substr(0, name.rfind('.')) + ".latency";
    if (name.ends_with(".throughput") && !candidate.figures.contains(name) &&
        candidate.figures.contains(time) && base.figures.contains(time))
      name = time;
  }
  // Of one engine, a candidate that has stopped reporting what the base did is missing, not measured by its
  // wall time.
  if (base.example.engine == candidate.example.engine && !guarded.empty()) return guarded;
  std::vector<std::string> shared;
  std::ranges::copy_if(guarded, std::back_inserter(shared),
                       [&](const std::string& name) { return candidate.figures.contains(name); });
  if (!shared.empty()) return shared;
  const std::vector<std::string> ours = main_metrics(base);
  const std::vector<std::string> theirs = main_metrics(candidate);
  const auto next = std::ranges::find_first_of(ours, theirs);
  return {next != ours.end() ? *next : ours.empty() ? "wall.latency" : ours.front()};
}

bool breaks_more(const PointSummary& base, const PointSummary& candidate) {
  return failing_share(candidate) > failing_share(base) + kMostFailing ||
         (candidate.statuses.contains(Status::wrong_output) && !base.statuses.contains(Status::wrong_output));
}

// Between two tools, a setting that only one side has is taken to be unknown on the other. But a load with no
// rate is a closed loop, and one with no concurrency has no cap, and neither may be held against a load that
// has them.
void part_unlike_loads(const Comparison& comparison, Matching& matching) {
  const auto load_of = [](const PointSummary& point) {
    Params load = point.example.is_import() ? point.example.params : with_defaults(point.example.identity());
    std::erase_if(load,
                  [](const auto& entry) { return !is_any_of(entry.first, "concurrency", "request_rate"); });
    return load;
  };
  std::map<size_t, std::vector<std::string>> bases;
  std::map<size_t, std::vector<std::string>> candidates;
  std::erase_if(matching.matches, [&](const Matching::Match& match) {
    const Points::Item base = comparison.bases.at(match.base);
    const Points::Item candidate = comparison.candidates.at(match.candidate);
    if (!base->example.is_import() && !candidate->example.is_import()) return false;
    if (matching.apart.contains("point") || matching.apart.contains("series")) return false;
    const Params ours = load_of(*base);
    const Params theirs = load_of(*candidate);
    std::vector<std::string> names;
    for (const char* name : {"concurrency", "request_rate"}) {
      if (ours.contains(name) != theirs.contains(name) && !matching.apart.contains(name))
        names.emplace_back(name);
    }
    if (names.empty() || ours.empty() || theirs.empty()) return false;
    bases[match.base] = candidates[match.candidate] = names;
    return true;
  });
  for (const Matching::Match& match : matching.matches) {
    bases.erase(match.base);
    candidates.erase(match.candidate);
  }
  for (const auto& [point, names] : bases) matching.single_bases.push_back({point, names});
  for (const auto& [point, names] : candidates) matching.single_candidates.push_back({point, names});
}

void add_rows(Sqlite& database, const CompareRequest& request, const Matching::Match& match,
              const std::set<std::string>& intended, Comparison& comparison) {
  PointSummary base = *comparison.bases.at(match.base);
  PointSummary candidate = *comparison.candidates.at(match.candidate);
  base.ok = at_hand(base.ok);
  candidate.ok = at_hand(candidate.ok);
  const auto miss = [&](bool is_base, const std::string& reason) {
    comparison.missing.push_back({is_base, is_base ? match.base : match.candidate, reason});
  };
  if (breaks_more(base, candidate)) {
    comparison.missing.push_back({false, match.candidate,
                                  fmt::format("{}: {}", remarks_on(candidate), shorten(candidate.error, 120)),
                                  true});
    if (candidate.ok.empty()) return;
  }
  if (base.ok.empty() || candidate.ok.empty()) {
    const PointSummary& failed = candidate.ok.empty() ? candidate : base;
    miss(candidate.ok.empty(), fmt::format("no trial of its partner ended ok ({}: {})", remarks_on(failed),
                                           shorten(failed.error, 120)));
    return;
  }
  const std::vector<std::string> warnings = warnings_for(database, base, candidate, intended);
  std::vector<std::string> metrics;
  for (const std::string& metric :
       request.metrics.empty() ? shared_main_metrics(base, candidate, request.is_gate) : request.metrics) {
    if (std::ranges::count(metrics, metric) == 0) metrics.push_back(metric);
  }
  if (std::ranges::none_of(metrics, [&](const std::string& metric) {
        return base.figures.contains(metric) || candidate.figures.contains(metric);
      }))
    miss(true, "neither it nor its partner has " + join(metrics, " or "));
  for (const std::string& metric : metrics) {
    const bool in_base = base.figures.contains(metric);
    if (!in_base || !candidate.figures.contains(metric)) {
      if (in_base || candidate.figures.contains(metric)) miss(in_base, "its partner has no " + metric);
    } else if (const std::string& unit = base.figures.at(metric).unit;
               unit != candidate.figures.at(metric).unit) {
      miss(true, fmt::format("its partner has {} in '{}', not '{}'", metric,
                             candidate.figures.at(metric).unit, unit));
    } else if (is_scored_metric(metric) && !share_reference(base, candidate)) {
      miss(true, fmt::format("its partner's {} is against another reference", metric));
    } else {
      const Better better = direction_of(metric, candidate.figures.at(metric).better, request.better);
      comparison.rows.push_back({match.base, match.candidate, metric, better, warnings});
      if (base.figures.at(metric).has_too_few_samples || candidate.figures.at(metric).has_too_few_samples)
        comparison.rows.back().warnings.push_back("a trial has too few samples for " + metric);
      comparison.ratios.emplace_back(trials_of(base, metric), trials_of(candidate, metric), better);
    }
  }
}

}  // namespace

Better direction_of(const std::string& metric, std::optional<Better> own, std::optional<Better> given) {
  if (given && !own) return *given;
  if (!own)
    throw input_error("it is not known whether more {} is better; say --better higher or --better lower",
                      metric);
  return *own;
}

std::vector<Verdict> Comparison::verdicts(double margin) const {
  const auto contest_at = [this](size_t index) {
    const Row& row = rows[index];
    return contest_between(bases.at(row.base), candidates.at(row.candidate), row.metric, row.better);
  };
  return verdicts_of({rows.size(), contest_at}, margin);
}

Comparison compare_results(Sqlite& database, const CompareRequest& request) {
  const Transaction snapshot(database);
  const Filter base = with_context("BASE", [&] { return Filter(database, request.base); });
  const Filter candidate = with_context("CANDIDATE", [&] { return Filter(database, request.candidate); });
  with_context("--where", [&] { return Filter(database, request.where); });
  const ComparedSide base_side = select_side(database, request.base, request);
  const ComparedSide candidate_side = select_side(database, request.candidate, request);
  refuse_overlap(base_side, candidate_side);
  Comparison comparison{PointSpill().summarize(base_side.rows), PointSpill().summarize(candidate_side.rows)};

  std::set<std::string> named = base.names();
  named.merge(candidate.names());
  std::set<std::string> ignored;
  for (const std::string& name : request.ignored) {
    if (name != "hardware") with_context("--ignore", [&] { return FieldReader(database, name); });
    ignored.insert(setting_named_by(name));
  }
  Matching matching = match_points(comparison.bases, comparison.candidates, named, ignored);
  part_unlike_loads(comparison, matching);
  comparison.passed_over = matching.passed_over;
  for (const std::string& name : named) {
    if (name.ends_with("commit") || name == "source") matching.apart.insert(name);
  }
  for (const Matching::Match& match : matching.matches)
    add_rows(database, request, match, matching.apart, comparison);
  for (const bool is_base : {true, false}) {
    for (const Matching::Single& single : is_base ? matching.single_bases : matching.single_candidates) {
      comparison.missing.push_back({is_base, single.point,
                                    single.differs_in.empty()
                                        ? "it has no partner"
                                        : "the nearest differs in " + join(single.differs_in, ", ")});
    }
  }
  return comparison;
}

}  // namespace nightbench
