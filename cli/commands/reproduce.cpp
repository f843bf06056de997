#include "cli/commands/reproduce.h"

#include "base/json.h"
#include "cli/commands/watch.h"
#include "cli/terminal.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

Exit reproduce_one(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  const double margin = arguments.margin();
  const Result original = from_record(arguments.client().result(arguments.required("RESULT")).record);
  const auto reproduced = with_context("result " + original.id.text, [&] {
    return reproduce_result(arguments, original, arguments.text("--checkpoint"));
  });
  if (!reproduced) return Exit::interrupted;
  const ReproductionReport& report = reproduced->report;
  if (is_for_people(format)) {
    for (const std::string& line : reproduction_lines(original, *reproduced, margin))
      print_item(line, format);
  } else {
    const auto interval = report.speed ? report.speed->interval() : std::nullopt;
    print(render({{"result_id", "sweep_id", "trials", "error", "output", "logit_distance", "metric",
                   "verdict", "ratio", "low", "high", "changed"},
                  {{original.id.text, reproduced->sweep.text, report.trials, report.error,
                    name_of(report.output), report.logit_distance, Cell::text(report.metric),
                    report.speed ? Cell(name_of(report.speed->verdict(margin))) : Cell(),
                    report.speed ? Cell(report.speed->estimate()) : Cell(), Cell::low(interval),
                    Cell::high(interval), Cell::nested(to_json_text(report.differences))}}},
                 format));
  }
  return reproduced->failed() ? Exit::failed : Exit::fine;
}

}  // namespace

std::vector<Option> reproduce_options() {
  return {{"--checkpoint", "PATH", "Where the weights are now; any others are refused"},
          {"--trials", "N", "How many to run (default: 6)"},
          {"--allow-commands", "", "Run a recorded command that was not run from here before"},
          kPythonOption,
          kLlamaBenchOption,
          kMarginOption,
          kFormatOption};
}

std::optional<Reproduced> reproduce_result(const Arguments& arguments, const Result& original,
                                           const std::optional<Path>& checkpoint) {
  Client client = arguments.client();
  const ReproduceOptions options{checkpoint, arguments.count("--trials", kTrialsForInterval, kMaxTrials),
                                 arguments.has("--allow-commands")};
  Reproduction plan = plan_reproduction(client, original, options, tell, show_download);
  tell(fmt::format("Running the job of result {} again {}, in {}.", original.id.text,
                   plan.on_fleet ? "on the fleet" : "on this machine",
                   counted(static_cast<size_t>(options.trials), "trial")));
  const SweepProgress end = see_through(client, std::move(plan.request), plan.on_fleet,
                                        {.fresh = true, .tools = arguments.tools()});
  if (end.state != SweepState::finished) return std::nullopt;
  return Reproduced{end.id, report_reproduction(client, original, end.id)};
}

std::vector<std::string> reproduction_lines(const Result& original, const Reproduced& reproduced,
                                            double margin) {
  const ReproductionReport& report = reproduced.report;
  std::vector<std::string> lines = {fmt::format("result:      {}, run again as sweep {}; {} ended ok",
                                                original.id.text, reproduced.sweep.text,
                                                counted(report.trials, "trial"))};
  if (report.error) lines.push_back("not ok:      " + *report.error);
  if (report.trials == 0) return lines;
  std::string output = "output:      " + name_of(report.output);
  if (report.output == OutputMatch::unchecked)
    output += ", since the result records none that can be compared";
  if (report.logit_distance > 0)
    output += fmt::format("; the logits differ by {:.2g}", *report.logit_distance);
  lines.push_back(output);
  lines.push_back(report.speed ? fmt::format("speed:       {}; {} is {} times what it was",
                                             name_of(report.speed->verdict(margin)), report.metric,
                                             ratio_text(*report.speed))
                               : "speed:       not compared, since the result has none that counts");
  for (const Difference& difference : report.differences)
    lines.push_back("environment: " + difference.text());
  if (report.differences.empty()) lines.emplace_back("environment: nothing that is recorded differs");
  return lines;
}

Command reproduce_command() {
  std::vector<Option> options = reproduce_options();
  options.insert(options.begin(),
                 {"RESULT", "", "The first digits of its id, or last", Option::Count::required});
  return {"reproduce", "Run a result's job again, on its hardware class and from its weights", options,
          reproduce_one};
}

}  // namespace nightbench
