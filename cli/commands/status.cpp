#include "cli/commands/watch.h"
#include "cli/ending.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "storage/catalogue.h"
#include "storage/sweeps.h"
#include "views/answer_text.h"
#include "views/progress_text.h"

namespace nightbench {
namespace {

Exit show_summary(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  if (format != TableFormat::table && format != TableFormat::json)
    throw input_error("--summary comes as a table or as json");
  Sqlite database = open_reader(arguments.database());
  const std::string reference = arguments.text("SWEEP").value_or("last");
  const auto entry = find_sweep_entry(database, reference);
  if (!entry) throw no_such_sweep(database, reference);
  const SweepId& sweep = entry->progress.id;
  print(format == TableFormat::json
            ? render(summary_for_programs(brief_of(database, {sweep}), answer_of(database, sweep)), format)
            : summary_of(database, sweep).text);
  return Exit::fine;
}

Exit show_status(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  if (arguments.has("--summary") && arguments.has("--watch"))
    throw input_error("--watch ends with the summary; leave out one of the two");
  if (arguments.has("--summary")) return run_beside_database("status", arguments, show_summary);
  if (arguments.is_from_login())
    throw input_error("the coordinator runs status for a login only with --summary");
  Client client = arguments.client();
  std::vector<SweepProgress> sweeps = client.progress(arguments.text("SWEEP"));
  for (SweepProgress& sweep : sweeps) {
    // Nothing will happen to an interrupted or paused sweep, unless it was asked for by name in the knowledge
    // that it will.
    const bool live =
        sweep.state == SweepState::running || sweep.state == SweepState::waiting || arguments.has("SWEEP");
    if (!arguments.has("--watch") || !live) continue;
    sweep = watch_sweep(client, sweep.id, stop_on_signals());
    if (sweep.state != SweepState::finished) return Exit::interrupted;
    tell_outcome(sweep);
    report_watched(arguments, client, sweep);
    tell("");
  }
  const Table table = status_table(sweeps, format);
  print(format == TableFormat::table ? render_within(table, 1, output_width()) : render(table, format));
  return Exit::fine;
}

}  // namespace

Command status_command() {
  return {"status",
          "Show how far sweeps have come",
          {{"SWEEP", "", "An id, a name or last (default: all unfinished and the 20 newest)"},
           {"--watch", "", "Show progress until they have finished, and then their summaries"},
           {"--summary", "", "The best settings, changes, failures and table of one sweep (default: last)"},
           kFormatOption},
          show_status,
          Reach::chooses};
}

}  // namespace nightbench
