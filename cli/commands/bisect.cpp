#include "workflows/bisect.h"

#include <algorithm>

#include "base/json.h"
#include "cli/command.h"
#include "cli/commands/watch.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

using BisectOutcome = Bisection::Outcome;

std::string slowdown_text(const Bisection::Slowdown& slowdown) {
  const auto& interval = slowdown.interval;
  return fmt::format("{:.3f}{} times the cost, in {}", slowdown.ratio,
                     interval ? fmt::format(" [{:.3f}, {:.3f}]", interval->low, interval->high) : "",
                     counted(slowdown.pairs, "pair"));
}

std::string bisect_conclusion(const BisectReport& report, const std::vector<std::string>& suspects) {
  const Bisection& state = report.bisection;
  const std::string ends =
      fmt::format("By {}, the bad end has {}.", report.metric, slowdown_text(state.ends));
  const std::string step = fmt::format(
      "Against {} that has {}.", report.commits[state.last_good].substr(0, 12), slowdown_text(state.step));
  if (state.outcome == BisectOutcome::no_slowdown)
    return fmt::format(
        "{}, so there is nothing to find.\n{}",
        state.ends.interval->high < 1 ? "The bad end is the faster" : "The two ends do not differ", ends);
  if (suspects.empty())
    return "The two ends do not differ by more than their noise; --max-trials allows more.\n" + ends;
  if (state.outcome == BisectOutcome::undecided)
    return fmt::format(
        "No one commit is shown to explain it. The slowdown is half done by {}, and may be spread over "
        "many.\n{}\n{}",
        suspects.back(), step, ends);
  if (state.outcome == BisectOutcome::found)
    return fmt::format("{} is the first slow commit.\n{}\n{}", suspects.front(), step, ends);
  return fmt::format("The first slow commit is one of these, since all but the last are broken:\n{}\n{}\n{}",
                     join(suspects, "\n"), step, ends);
}

Exit bisect_range(const Arguments& arguments) {
  constexpr int kUsualMostRounds = 96;
  const TableFormat format = arguments.format();
  Client client = arguments.client();
  const bool on_fleet = arguments.has("--fleet") || !client.database();
  if (on_fleet) client.require_coordinator();
  const BisectRequest request{
      arguments.required("SWEEP_FILE"),
      arguments.all("--set"),
      arguments.required("--good"),
      arguments.text("--bad").value_or("HEAD"),
      arguments.text("--metric"),
      arguments.better(),
      arguments.margin(),
      std::max(kTrialsForSequence,
               static_cast<size_t>(arguments.count("--max-trials", kUsualMostRounds, kMaxTrials)))};
  const auto run = [&](SweepRequest sweep) {
    return see_through(client, std::move(sweep), on_fleet, {.tools = arguments.tools()}).state ==
           SweepState::finished;
  };
  const BisectReport report = run_bisect(client, request, run, tell, show_download);
  const Bisection& state = report.bisection;
  if (state.outcome == BisectOutcome::measuring) {
    tell("Stopped. The same command goes on from here.");
    return Exit::interrupted;
  }
  auto suspects = mapped(state.suspects, [&](const size_t commit) { return report.commits[commit]; });
  const bool found = state.outcome == BisectOutcome::found;
  if (is_for_people(format)) {
    print(printable(bisect_conclusion(report, suspects), Lines::keep) + "\n");
  } else {
    const auto& interval = state.step.interval;
    print(render(
        {{"outcome", "commit", "suspects", "metric", "ratio", "low", "high", "ends_ratio", "sweep_name"},
         {{name_of(state.outcome), found ? Cell(suspects.front()) : Cell(),
           Cell::nested(to_json_text(suspects)), report.metric,
           suspects.empty() ? Cell() : Cell(state.step.ratio), Cell::low(interval), Cell::high(interval),
           state.ends.ratio, report.name}}},
        format));
  }
  return found ? Exit::fine : Exit::failed;
}

}  // namespace

Command bisect_command() {
  return {"bisect",
          "Find the commit that made a point slower",
          {{"SWEEP_FILE", "", "A sweep of one point, with a repo", Option::Count::required},
           {"--good", "REVISION", "One that is fast", Option::Count::required},
           {"--bad", "REVISION", "A later one that is slow (default: HEAD)"},
           {"--metric", "NAME", "What has got worse (default: the point's main metric)"},
           kSetOption,
           kMarginOption,
           kBetterOption,
           {"--max-trials", "N", "For one step, before it is given up (default: 96; at least 8)"},
           {"--fleet", "", "Run on the coordinator's agents, as under a login, and not on this machine"},
           kPythonOption,
           kLlamaBenchOption,
           kFormatOption},
          bisect_range};
}

}  // namespace nightbench
