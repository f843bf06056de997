#include "cli/command.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "workflows/bundles.h"

namespace nightbench {
namespace {

Exit bundle_query(const Arguments& arguments) {
  OutputFile file("bundle", arguments);
  Sqlite database = open_reader(arguments.database());
  const FrozenQuery frozen =
      freeze_query(database, arguments.required("FILTER"), arguments.names("--metric"));
  for (const std::string& line : frozen.lines) file.write(line);
  if (arguments.output("-o") != "-") print(frozen.sha256 + "\n");
  tell(fmt::format("Bundled {} and a table of {}. The hash to cite is {}.", counted(frozen.results, "result"),
                   counted(frozen.rows, "row"), frozen.sha256));
  return Exit::fine;
}

}  // namespace

Command bundle_command() {
  return {"bundle",
          "Freeze a query in one file, with its samples and provenance, and print the hash to cite",
          {{"FILTER", "", "As for query", Option::Count::required},
           kOutputOption,
           kForceOption,
           {"--metric", "NAME", "For its table (default: all)", Option::Count::repeated}},
          bundle_query,
          Reach::reads};
}

}  // namespace nightbench
