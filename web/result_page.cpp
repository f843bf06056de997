#include <algorithm>

#include "views/result_tables.h"
#include "web/pages.h"
#include "web/parts.h"
#include "web/plot.h"
#include "web/serving_charts.h"

namespace nightbench {
namespace {

Html result_heading(const Visit& visit, const Result& result) {
  Html badges = badge(name_of(result.status));
  for (const Flag flag : result.flags) badges += " " + badge(name_of(flag));
  const Slice later =
      Filter(visit.database, "supersedes = " + quoted_for_filter(result.id.text)).newest(visit.database, 1);
  if (!later.rows.empty()) badges += " " + badge("superseded");
  const ResultRow row = row_of(visit.database, result.id);
  if (row.retraction) badges += " " + badge("retracted");
  const auto other = [](const ResultId& id) { return id.empty() ? Html() : result_link(id.text); };
  const std::string commit =
      abbreviated(result.code.commit.value_or("")) + (result.code.dirty.value_or(false) ? "-dirty" : "");
  return tag("h1", "Result " + tag("code", result.id.text) + " " + badges) +
         (result.error ? tag("pre.mistake", *result.error) : Html()) +
         (row.retraction ? tag("p.notice", "Retracted: " + *row.retraction) : Html()) +
         (result.disturbance ? tag("p.notice", *result.disturbance) : Html()) +
         facts(
             {{"sweep",
               result.job.sweep_id.empty() ? Html() : sweep_link(result.job.sweep_id, result.job.sweep_name)},
              {"trial", result.job.trial > 0 ? std::to_string(result.job.trial) : ""},
              {"machine", result.machine_name.value_or("")},
              {"hardware", result.job.hardware_class.text},
              {"commit", commit.empty() ? Html() : tag("code", commit)},
              {"checkpoint", result.checkpoint ? checkpoint_link(result.checkpoint->sha256) : Html()},
              {"started", time_of(result.started_at.value_or(""))},
              {"superseded by", later.rows.empty() ? Html() : result_link(later.rows[0].id.text)},
              {"supersedes", other(result.supersedes)},
              {"reproduces", other(result.reproduces)},
              {"tags", join({row.tags.begin(), row.tags.end()}, ", ")},
              {"notes", join({row.notes.begin(), row.notes.end()}, "; ")},
              {"setting", describe(chosen_params(result.params, result.source))}});
}

Html sample_plot(const std::string& metric, const Samples& samples) {
  constexpr size_t kMostSamplesDrawn = 4000;
  const size_t drawn = std::min(samples.values.size(), kMostSamplesDrawn);
  Plot plot(PlotKind::dots, {.name = "sample, in the order taken", .ticks_at_marks = true},
            {metric, plotted_unit(metric, samples.unit)});
  for (const bool warmup : {false, true}) {
    for (size_t at = 0; at < drawn; ++at) {
      if (samples.warmups.contains(at) == warmup)
        plot.add("", warmup ? "warm-up" : "measured", {static_cast<double>(at + 1), samples.values[at]});
    }
  }
  return plot.html() +
         remark(drawn < samples.values.size()
                    ? fmt::format("The first {} of {} samples of {}.", drawn, samples.values.size(), metric)
                    : "");
}

// Of the metric in the address, or else the first few that have several, times before the rest.
Html sample_plots(const Visit& visit, const Result& result) {
  constexpr size_t kMostPlots = 4;
  std::vector<std::string> metrics;
  const auto wanted = visit.address.get("metric");
  for (const auto& [name, samples] : result.metrics) {
    if (wanted ? name == *wanted : samples.values.size() > 1) metrics.push_back(name);
  }
  if (wanted && metrics.empty())
    throw input_error("this result has no samples of '{}'", shorten(*wanted, 100));
  std::ranges::stable_partition(metrics,
                                [&](const std::string& name) { return result.metrics.at(name).unit == "s"; });
  metrics.resize(std::min(metrics.size(), kMostPlots));
  Html plots;
  for (const std::string& name : metrics) plots += sample_plot(name, result.metrics.at(name));
  return side_by_side(plots);
}

Html metrics_grid(const Result& result) {
  const Table table = metrics_table(result);
  Grid grid = Grid::of(table);
  grid.figures = {1, 2, 3, 4, 5};
  for (size_t row = 0; row < table.rows.size(); ++row) {
    const std::string& name = table.rows[row][0].value->text();
    if (result.metrics.contains(name) && result.metrics.at(name).values.size() > 1)
      grid.rows[row][0] = link_to(result_address(result.id.text).with("metric", name), name);
  }
  return grid.html();
}

}  // namespace

Page result_page(const Visit& visit) {
  const StoredResult stored = visit.result();
  const Result result = from_record(stored.record);
  const Html again =
      result.origin
          ? tag("p",
                fmt::format(
                    "It was imported from {}, which does not record a whole job, so it cannot be run again.",
                    result.origin->file))
          : command_block("nightbench reproduce " + result.id.text);
  Html provenance;
  for (const std::vector<Cell>& row : record_table(stored, {}, TableFormat::table).rows)
    provenance += tag("div", tag("dt", row[0].value->spelled()) + tag("dd", row[1].value->spelled()));
  return {"Result " + result.id.text,
          result_heading(visit, result) + section("Reproduce", again) +
              section("Requests", request_timeline(result.requests)) +
              section("Samples", sample_plots(visit, result)) + section("Metrics", metrics_grid(result)) +
              section("Log", stored.log.empty() ? tag("p", "It printed nothing.")
                                                : tag("pre.log", stored.log, {{"tabindex", "0"}})) +
              section("Provenance", tag("dl.record", provenance))};
}

}  // namespace nightbench
