#include "views/brief_text.h"
#include "views/progress_text.h"
#include "views/summary_table.h"
#include "web/axes.h"
#include "web/pages.h"
#include "web/parts.h"

namespace nightbench {
namespace {

Html how_to_start() {
  return tag("h1", "No results yet") +
         section("Run a first sweep", tag("p", "Write a commented sweep file, and run it on this machine.") +
                                          command_block("nightbench init\nnightbench run sweep.yaml")) +
         section("Or bring results with you", tag("p",
                                                  "Files of llama-bench, optimum-benchmark, vLLM, hyperfine "
                                                  "and Google Benchmark are read as they are.") +
                                                  command_block("nightbench import results.json")) +
         section("Or start a fleet",
                 tag("p", "The second command prints a token, which each machine joins with.") +
                     command_block("nightbench coordinator --listen tcp://0.0.0.0:7700\nnightbench "
                                   "invite\nnightbench agent --join TOKEN")) +
         remark("If you gave serve a --db, give the same one to these commands.");
}

Html regressions_list(const Visit& visit) {
  constexpr size_t kMostRegressions = 10;
  const std::vector<OpenRegression> all = visit.regressions();
  Html items;
  for (const OpenRegression& open : std::span(all).first(std::min(all.size(), kMostRegressions))) {
    const ResultRow& first = open.first.point.example;
    items += tag("li", tag("strong", loss_text(open.metric, open.before.figures.at(open.metric),
                                               open.now.figures.at(open.metric), open.ratio)) +
                           " at " + link_to(result_address(result_of(open.now)), point_title(open.now)) +
                           ", since " + sweep_link(first.sweep_id, first.sweep_name) + " " +
                           time_of(open.first.time) +
                           remark(join(mapped(open.differences, &Difference::text), "; ")));
  }
  if (items.empty()) return {};
  return tag("section.worse", tag("h2", counted(all.size(), "open regression")) + tag("ul", items) +
                                  tag("p", link_to({"/history"}, all.size() > kMostRegressions
                                                                     ? "The histories show the others"
                                                                     : "See the histories")));
}

}  // namespace

Page sweeps_page(const Visit& visit) {
  const std::vector<SweepId> sweeps = visit.sweeps();
  if (sweeps.empty()) return {"No results yet", live_part(how_to_start()), true};
  const Paging paging = visit.paging(sweeps.size(), 50);
  Grid grid{{"sweep", "state", "results", "started", "id"}};
  for (const SweepId& id : paging.of(sweeps)) {
    const auto [sweep, imported] = visit.sweep(id.text);
    const Html outcome =
        tag(sweep.count(Status::ok) == sweep.done() ? "span" : "strong.trouble", sweep.outcome());
    grid.rows.push_back(
        {sweep_link(id, sweep.name), badge(imported ? "imported" : name_of(sweep.state)),
         sweep.state == SweepState::finished ? outcome : progress_bar(sweep) + progress_text(sweep),
         time_of(sweep.submitted_at), tag("code", id.text)});
  }
  return {"Sweeps",
          live_part(tag("h1", "Sweeps") + (visit.address.get("page") ? Html() : regressions_list(visit)) +
                    grid.html() + pager(paging)),
          true};
}

}  // namespace nightbench
