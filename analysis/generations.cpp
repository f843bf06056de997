#include "analysis/generations.h"

#include <algorithm>
#include <cmath>

#include "analysis/verdicts.h"
#include "base/json.h"

namespace nightbench {
namespace {

constexpr const char* kWholeGeneration = "generate.latency";

bool has_value(const ResultRow& row, std::string_view name, const Value& value) {
  return lookup(row.params, name) == value;
}

// The two layouts of the bucket experiments hold compiled runs, and have no key that says so.
bool was_compiled(const ResultRow& row) {
  return has_value(row, "compile", true) ||
         (row.source_format.starts_with("steps-") && !row.params.contains("compile"));
}

std::string family_of(const ResultRow& row) {
  Params params = row.params;
  for (const std::string_view name : kShapeParameters) params.erase(std::string(name));
  return join({to_json_text(params), row.hardware_class.text, row.code_commit, row.checkpoint_sha256,
               row.sweep_id.text},
              "\n");
}

// A larger step between two shapes means fewer plans.
double shape_step(const ResultRow& row) {
  if (has_value(row, "dynamic", false)) return HUGE_VAL;
  const Value multiplier = lookup(row.params, "dynamic_length_multiplier").value_or(1);
  return multiplier.is_number() ? std::max(1.0, multiplier.number()) : 1;
}

std::vector<double> warmup_curve(Sqlite& database, const PointSummary& point) {
  std::vector<Samples> trials;
  size_t warmups = 0;
  size_t shortest = SIZE_MAX;
  for (const ResultRow& row : point.ok) {
    Samples samples = stored_samples(database, row, kWholeGeneration);
    if (!samples.warmups.contains(0)) continue;
    warmups = std::max(warmups, samples.warmups.size());
    shortest = std::min(shortest, samples.values.size());
    trials.push_back(std::move(samples));
  }
  std::vector<double> curve;
  for (size_t run = 0; run < std::min(warmups, shortest); ++run) {
    const auto values = mapped(trials, [&](const Samples& samples) { return samples.values[run]; });
    curve.push_back(median(values));
  }
  return curve;
}

std::optional<size_t> break_even(const ColdStart& own, const ColdStart& base) {
  constexpr double kMostGenerations = 1e15;
  const double gain = base.steady - own.steady;
  if (gain <= 0) return std::nullopt;
  const size_t uneven = std::max(own.warmups.size(), base.warmups.size());
  const auto seconds = [](const ColdStart& start, size_t run) {
    return run < start.warmups.size() ? start.warmups[run] : start.steady;
  };
  double behind = 0;
  size_t ahead_from = 1;
  for (size_t run = 0; run < uneven; ++run) {
    behind += seconds(own, run) - seconds(base, run);
    if (behind > 0) ahead_from = run + 2;
  }
  return behind > 0 ? uneven + static_cast<size_t>(std::min(std::ceil(behind / gain), kMostGenerations))
                    : ahead_from;
}

// The baseline is its own twin with no compiling, else any such point, else the one with the fewest plans.
void find_payback(const std::vector<PointSummary>& points, const std::vector<ColdStart>& family,
                  ColdStart& own) {
  const auto step = [&](const ColdStart& start) { return shape_step(points[start.point].example); };
  const ColdStart& base = *std::ranges::max_element(family, {}, [&](const ColdStart& other) {
    return std::tuple(!other.compiled, !other.compiled && step(other) == step(own), step(other));
  });
  if (!own.compiled || base.point == own.point) return;
  own.baseline = base.point;
  own.pays_after = break_even(own, base);
}

void judge_paybacks(const std::vector<PointSummary>& points, std::vector<ColdStart>& starts) {
  std::vector<Contest> contests;
  std::vector<ColdStart*> judged;
  for (ColdStart& start : starts) {
    if (!start.baseline) continue;
    const Contest contest{&points[*start.baseline], &points[start.point], kWholeGeneration, Better::lower};
    if (!contest.ratio().interval()) continue;
    contests.push_back(contest);
    judged.push_back(&start);
  }
  const std::vector<Verdict> verdicts = verdicts_of(contests, kDefaultMargin);
  for (size_t index = 0; index < judged.size(); ++index) judged[index]->verdict = verdicts[index];
}

}  // namespace

std::vector<ColdStart> cold_starts_of(Sqlite& database, const std::vector<PointSummary>& points) {
  std::map<std::string, std::vector<size_t>> families;
  for (size_t index = 0; index < points.size(); ++index) {
    if (points[index].figures.contains(kWholeGeneration))
      families[family_of(points[index].example)].push_back(index);
  }
  std::vector<ColdStart> all;
  for (const auto& [key, members] : families) {
    if (members.size() < 2 ||
        std::ranges::none_of(members, [&](size_t index) { return was_compiled(points[index].example); }))
      continue;
    std::vector<ColdStart> family;
    for (const size_t index : members) {
      ColdStart start{index, was_compiled(points[index].example), warmup_curve(database, points[index]),
                      points[index].figures.at(kWholeGeneration).median};
      if (!start.warmups.empty() && start.steady > 0) family.push_back(std::move(start));
    }
    for (ColdStart& start : family) find_payback(points, family, start);
    if (family.size() > 1) all.insert(all.end(), family.begin(), family.end());
  }
  judge_paybacks(points, all);
  std::ranges::sort(all, {}, &ColdStart::point);
  return all;
}

std::vector<double> latency_by_position(const Samples& gaps, const Params& params) {
  const auto tokens = params.find("new_tokens");
  if (tokens == params.end() || !tokens->second.is_integer() || tokens->second.integer() < 3) return {};
  const auto positions = static_cast<size_t>(tokens->second.integer() - 1);
  const std::vector<double> measured = gaps.measured();
  if (measured.empty() || measured.size() % positions != 0) return {};
  std::vector<double> latencies;
  for (size_t position = 0; position < positions; ++position) {
    std::vector<double> values;
    for (size_t at = position; at < measured.size(); at += positions) values.push_back(measured[at]);
    latencies.push_back(median(std::move(values)));
  }
  return latencies;
}

}  // namespace nightbench
