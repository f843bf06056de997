#include "cli/command.h"
#include "cli/terminal.h"
#include "storage/sweeps.h"
#include "views/answer_text.h"

namespace nightbench {
namespace {

Exit show_answer(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  Sqlite database = open_reader(arguments.database());
  const SweepId sweep = require_sweep(database, arguments.text("SWEEP").value_or("last"));
  const auto found = answer_of(database, sweep);
  if (!found)
    throw input_error(
        "sweep {} has no goal and no gate; for its best points, try nightbench query sweep={} --best",
        sweep.text, sweep.text);
  print(format == TableFormat::table ? answer_for_people(*found, output_width())
                                     : render(answer_table(*found, format), format));
  if (found->definition.gate && format != TableFormat::table)
    print_notes({gate_verdict_text(*found)}, format);
  const bool lacks_answer =
      found->definition.goal &&
      (found->answers.empty() ||
       std::ranges::any_of(found->answers, [](const Answer& answer) { return !answer.choice; }));
  return lacks_answer || found->gate_fails() ? Exit::failed : Exit::fine;
}

}  // namespace

Command answer_command() {
  return {"answer",
          "Say which setting meets a sweep's goal, or whether its gate passes",
          {kSweepOption, kFormatOption},
          show_answer,
          Reach::reads};
}

}  // namespace nightbench
