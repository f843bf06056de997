#include "cli/command.h"
#include "cli/terminal.h"
#include "storage/results.h"
#include "views/result_tables.h"

namespace nightbench {
namespace {

Exit show_result(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  Sqlite database = open_reader(arguments.database());
  StoredResult stored = require_result(database, arguments.required("RESULT"));
  if (arguments.has("--record")) {
    print(stored.record);
    return Exit::fine;
  }
  stored = without_secrets(std::move(stored));
  const ResultRow row = row_of(database, from_record(stored.record).id);
  if (row.retraction) tell("warning: this result was retracted: " + *row.retraction);
  print(render(record_table(stored, row, format), format));
  if (const Table metrics = metrics_table(from_record(stored.record));
      is_for_people(format) && !metrics.rows.empty())
    print("\n" + render(metrics, format));
  return Exit::fine;
}

}  // namespace

Command show_command() {
  return {"show",
          "Print one result, with its provenance",
          {{"RESULT", "", "The first digits of its id or its job's, or last", Option::Count::required},
           {"--record", "", "Print exactly the bytes that record_sha256 covers"},
           kFormatOption},
          show_result,
          Reach::reads};
}

}  // namespace nightbench
