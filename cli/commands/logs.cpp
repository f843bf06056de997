#include "analysis/filter.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "storage/jobs.h"
#include "storage/sweeps.h"

namespace nightbench {
namespace {

std::string log_text(StoredResult stored) {
  if (!stored.log.empty()) stored = without_secrets(std::move(stored));
  return printable(stored.log, Lines::keep) + (stored.log.empty() || stored.log.ends_with('\n') ? "" : "\n");
}

Exit show_logs(const Arguments& arguments) {
  Sqlite database = open_reader(arguments.database());
  const std::string reference = arguments.text("ID").value_or("last");
  const auto sweep = find_sweep(database, reference);
  if (!sweep && reference == "last") throw no_such_sweep(database, reference);
  if (const auto scoring = sweep ? std::nullopt : find_scoring(database, {reference})) {
    print(printable(scoring->log, Lines::keep));
    if (scoring->score.absent) tell(*scoring->score.absent);
    return Exit::fine;
  }
  if (!sweep) {
    const auto stored = find_result(database, reference);
    if (!stored) throw input_error("no sweep, result or job has the name or id '{}'", reference);
    print(log_text(*stored));
    if (const Result result = from_record(stored->record); result.error)
      tell(name_of(result.status) + ": " + *result.error);
    return Exit::fine;
  }
  for (const Scoring& scoring : scorings_of(database, *sweep)) {
    if (const auto& reason = scoring.score.absent)
      print(printable(fmt::format("== {} quality: {}", scoring.job.identity.id.text, *reason)) + "\n" +
            printable(scoring.log, Lines::keep));
  }
  for (const ResultRow& row :
       spill_results(database, "sweep_id = " + quoted_for_filter(sweep->text) +
                                   (arguments.has("--failed") ? " and status != ok" : ""))) {
    if (row.superseded && arguments.has("--failed")) continue;
    const std::string heading =
        fmt::format("== {} trial {} {}: {}", row.id.text, (row.trial ? std::to_string(*row.trial) : ""),
                    describe(canonical_params(row.params)),
                    name_of(row.status) + (row.error.empty() ? "" : ": " + row.error));
    print(printable(heading) + "\n" + log_text(find_result(database, row.id.text).value_or(StoredResult{})));
  }
  return Exit::fine;
}

}  // namespace

Command logs_command() {
  return {"logs",
          "Print what a job's engine printed",
          {{"ID", "", "A result, a job, or a sweep for all of its jobs (default: the last sweep)"},
           {"--failed", "", "Of a sweep, only jobs that did not end ok"}},
          show_logs,
          Reach::reads};
}

}  // namespace nightbench
