#include "views/brief_text.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/units.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

// How many times as good, whichever way is better.
struct Lead {
  std::optional<double> factor;
  std::optional<Interval> interval;
};

Lead lead_of(const Brief& brief, const Best& best) {
  if (!best.lead) return {};
  Lead lead{best.lead->estimate(), best.lead->interval()};
  if (brief.better == Better::higher) return lead;
  if (lead.factor) lead.factor = 1 / *lead.factor;
  if (lead.interval) lead.interval = Interval{1 / lead.interval->high, 1 / lead.interval->low};
  return lead;
}

void add_interval(Json& json, const std::string& prefix, const std::optional<Interval>& interval) {
  json[prefix + "low"] = interval ? Json(interval->low) : Json();
  json[prefix + "high"] = interval ? Json(interval->high) : Json();
}

constexpr size_t kMostListed = 8;

void add_changes(const Brief& brief, const std::vector<std::string>& labels,
                 std::vector<std::string>& lines) {
  const SinceLastRun& since = brief.since.value();
  const auto label = [&](size_t point) {
    return labels[point] +
           (brief.best.size() > 1 ? " on " + hardware_label(brief.points[point].example) : "");
  };
  const auto add_few = [&](std::vector<std::string> more) {
    if (more.size() > kMostListed)
      more[kMostListed] = fmt::format("  ... and {} more", more.size() - kMostListed);
    std::move(more.begin(),
              more.begin() + static_cast<std::ptrdiff_t>(std::min(more.size(), kMostListed + 1)),
              std::back_inserter(lines));
  };
  const auto add_differences = [&] {
    for (const Difference& difference : since.differences) lines.push_back("  " + difference.text());
  };
  if (since.has_regressed()) {
    lines.emplace_back("Worse than when it last ran:");
    std::vector<std::string> worse =
        mapped(since.broken, [&](size_t point) { return "  now failing: " + label(point); });
    for (const SinceLastRun::Change& change : since.worse)
      worse.push_back(
          fmt::format("  {}: {}", label(change.point),
                      loss_text(change.metric, change.before,
                                brief.points[change.point].figures.at(change.metric), change.ratio)));
    add_few(worse);
    lines.emplace_back(since.differences.empty() ? "Nothing else that is recorded has changed."
                                                 : "What else changed:");
    add_differences();
  }
  lines.push_back(fmt::format("Since it last ran, as {}: {}.", since.sweep.text, changes_text(since)));
  std::vector<std::string> faster;
  for (const SinceLastRun::Change& change : since.changes) {
    if (change.verdict == Verdict::faster)
      faster.push_back(fmt::format("  faster: {}, at {} times its last figure", label(change.point),
                                   ratio_text(change.ratio)));
  }
  add_few(faster);
  if (!since.has_regressed()) add_differences();
}

void add_troubles(const std::string& heading, const std::vector<Trouble>& troubles,
                  std::vector<std::string>& lines) {
  if (!troubles.empty()) lines.push_back(heading);
  for (size_t i = 0; i < std::min(troubles.size(), kMostListed); ++i) {
    const Trouble& trouble = troubles[i];
    const std::string count =
        fmt::format("{}, such as {}{}{}", counted(trouble.results, "result"), trouble.example.text,
                    trouble.machines.empty() ? "" : ", ", machines_text(trouble));
    lines.push_back(fmt::format("  {}: {}", trouble.kind, trouble.cause.empty() ? count : trouble.cause));
    if (!trouble.cause.empty()) lines.push_back("    (" + count + ")");
  }
  if (troubles.size() > kMostListed)
    lines.push_back(fmt::format("  ... and {} more", counted(troubles.size() - kMostListed, "cause")));
}

}  // namespace

std::string lead_text(const Brief& brief, const Best& best, const std::vector<std::string>& labels) {
  if (!best.runner_up) return "";
  const std::string& other = labels[*best.runner_up];
  const Lead lead = lead_of(brief, best);
  if (!lead.factor) return "Next is " + other;
  std::string factor = fmt::format("{:.3f}x", *lead.factor);
  if (lead.interval) factor += fmt::format(" [{:.3f}, {:.3f}]", lead.interval->low, lead.interval->high);
  return best.doubt ? fmt::format("Next is {}; the ratio is {}", other, factor)
                    : factor + " ahead of " + other;
}

std::vector<std::string> caveats_on(const Brief& brief, const Best& best) {
  const PointSummary& point = brief.points[best.point];
  std::vector<std::string> caveats;
  if (best.doubt && best.runner_up) caveats.push_back("It is no winner: " + *best.doubt);
  const auto chosen = [](const PointSummary& of) {
    return chosen_params(of.example.params, of.example.source);
  };
  std::vector<std::string> work;
  for (const char* name :
       {"model", "batch", "prompt_len", "new_tokens", "max_sequence_len", "policy", "budget", "n_prompt",
        "n_gen", "n_depth", "benchmark", "workload", "shared_prefix"}) {
    if (best.runner_up && lookup(chosen(point), name) != lookup(chosen(brief.points[*best.runner_up]), name))
      work.emplace_back(name);
  }
  if (!work.empty()) caveats.push_back("The two do different work, since they differ in " + join(work, ", "));
  if (const auto error = point.figures.find("quality.logit_error"); error != point.figures.end())
    caveats.push_back(fmt::format("Its quality.logit_error is {:.2g}", error->second.median));
  if (const auto kl = lookup(point.figures, kQualityKl); kl && kl->median >= kNegligibleKl)
    caveats.push_back("Its quality.kl is " + figure_text(*kl));
  if (const std::string remarks = remarks_on(point); !remarks.empty())
    caveats.push_back("Among its trials: " + remarks);
  return caveats;
}

std::string loss_text(const std::string& metric, const Figure& before, const Figure& now,
                      const Ratio& ratio) {
  const auto percent = [](double factor) { return 100 * std::abs(factor - 1); };
  const std::string levels = fmt::format("from {} to {}", format_quantity(before.median, before.unit),
                                         format_quantity(now.median, now.unit));
  const auto estimate = ratio.estimate();
  if (!estimate) return fmt::format("{} went {}", metric, levels);
  std::string text =
      fmt::format("{} is {:.1f}% {}", metric, percent(*estimate), *estimate < 1 ? "lower" : "higher");
  if (const auto interval = ratio.interval(); interval && (interval->low > 1) == (interval->high > 1)) {
    const auto [least, most] = std::minmax({percent(interval->low), percent(interval->high)});
    text += fmt::format(" [{:.1f}, {:.1f}]", least, most);
  }
  return text + ", " + levels;
}

std::string changes_text(const SinceLastRun& since) {
  if (!since.compared) return "it has too many results to compare here";
  std::vector<std::string> parts;
  const auto add = [&](size_t count, const char* what) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
  };
  // A point that got worse in any metric counts as that alone.
  const std::set<size_t> worse = distinct(since.worse, &SinceLastRun::Change::point);
  const auto with = [&](Verdict verdict) {
    return static_cast<size_t>(std::ranges::count_if(since.changes, [&](const SinceLastRun::Change& change) {
      return change.verdict == verdict && !worse.contains(change.point);
    }));
  };
  add(worse.size(), "worse");
  add(with(Verdict::faster), "faster");
  add(with(Verdict::same), "the same");
  add(with(Verdict::inconclusive), "inconclusive");
  add(since.broken.size(), "now failing");
  add(since.mended.size(), "no longer failing");
  add(since.added, "new");
  add(since.removed, "only in that run");
  return parts.empty() ? "no point has a figure in both" : join(parts, ", ");
}

std::string machines_text(const Trouble& trouble) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names(trouble.machines.begin(), trouble.machines.end());
  const size_t more = names.size() - std::min(names.size(), kMostNamed);
  names.resize(names.size() - more);
  return names.empty() ? "" : "on " + join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string hardware_label(const ResultRow& row) {
  return row.hardware_class.empty() ? "unknown hardware" : row.hardware_class.text;
}

std::vector<std::string> brief_lines(const Brief& brief, bool has_goal) {
  const std::vector<std::string> labels = setting_labels(brief.points);
  std::vector<std::string> lines;
  const bool has_regressed = brief.since && brief.since->has_regressed();
  if (has_regressed) add_changes(brief, labels, lines);
  for (const Best& best : brief.best) {
    if (has_goal || (!best.runner_up && brief.best.size() == 1)) continue;
    const PointSummary& point = brief.points[best.point];
    lines.push_back(fmt::format("{} by {} on {}:", best.doubt ? "No winner" : "Best", brief.metric,
                                hardware_label(point.example)));
    lines.push_back(fmt::format("  {}{}: {}", best.doubt ? "first is " : "", labels[best.point],
                                figure_text(point.figures.at(brief.metric))));
    if (best.runner_up) lines.push_back("  " + lead_text(brief, best, labels));
    for (const std::string& caveat : caveats_on(brief, best)) lines.push_back("  " + caveat);
  }
  if (brief.since && !has_regressed) add_changes(brief, labels, lines);
  const std::string among = brief.troubles_are_whole ? ":" : ", among the newest results:";
  add_troubles("Not ok" + among, brief.failures, lines);
  add_troubles("Flagged" + among, brief.flags, lines);
  return lines;
}

Table brief_for_programs(const Brief& brief) {
  const auto point = [&](size_t index, const std::optional<std::string>& metric = {}) {
    const ResultRow& row = brief.points[index].example;
    Json json = {{"params", encode(row.params)}};
    for (const char* column : {"point_id", "series_id", "hardware_class", "code_commit"})
      json[column] = encode(row.column(column));
    if (const auto found = brief.points[index].figures.find(metric.value_or(brief.metric));
        found != brief.points[index].figures.end()) {
      const Figure& figure = found->second;
      json.update({{"unit", figure.unit},
                   {"median", figure.median},
                   {"trials", figure.trials},
                   {"median_with_discarded", encode(figure.with_discarded)}});
      add_interval(json, "", figure.interval);
    }
    return json;
  };
  Json best = Json::array();
  Json undecided = Json::array();
  for (const Best& winner : brief.best) {
    Json& entry = (winner.doubt ? undecided : best).emplace_back(point(winner.point));
    if (winner.doubt) entry["doubt"] = *winner.doubt;
    const Lead lead = lead_of(brief, winner);
    entry["runner_up"] = winner.runner_up ? point(*winner.runner_up) : Json();
    entry["lead"] = encode(lead.factor);
    add_interval(entry, "lead_", lead.interval);
    const bool is_level = winner.lead && winner.lead->verdict(kDefaultMargin) == Verdict::same;
    entry["verdict"] = !winner.lead ? Json()
                                    : encode(!winner.doubt ? Verdict::faster
                                             : is_level    ? Verdict::same
                                                           : Verdict::inconclusive);
  }
  Json since;
  if (const auto& last = brief.since) {
    since = {{"sweep_id", last->sweep.text},
             {"compared", last->compared},
             {"added", last->added},
             {"removed", last->removed},
             {"differences", encode(last->differences)}};
    since["broken"] = since["mended"] = Json::array();
    const auto change_json = [&](const SinceLastRun::Change& change) {
      Json entry = point(change.point, change.metric);
      entry.update({{"metric", change.metric},
                    {"before", change.before.median},
                    {"ratio", encode(change.ratio.estimate())},
                    {"verdict", name_of(change.verdict)}});
      add_interval(entry, "ratio_", change.ratio.interval());
      return entry;
    };
    since["changes"] = mapped(last->changes, change_json);
    since["worse"] = mapped(last->worse, change_json);
    for (const size_t index : last->broken) since["broken"].push_back(point(index));
    for (const size_t index : last->mended) since["mended"].push_back(point(index));
  }
  return {{"whole", "metric", "best", "undecided", "since", "failures", "flags", "troubles_are_whole"},
          {{brief.whole, Cell::text(brief.metric), Cell::nested(canonical_json(best)),
            Cell::nested(canonical_json(undecided)), Cell::nested(canonical_json(since)),
            Cell::nested(to_json_text(brief.failures)), Cell::nested(to_json_text(brief.flags)),
            brief.troubles_are_whole}}};
}

}  // namespace nightbench
