#include "cli/command.h"
#include "cli/terminal.h"
#include "service/bundles.h"

namespace nightbench {
namespace {

Exit bundle_query(const Arguments& arguments) {
  const std::string output = arguments.output("-o");
  Sqlite database = open_reader(arguments.database());
  const FrozenQuery frozen =
      freeze_query(database, arguments.required("FILTER"), arguments.names("--metric"));
  if (output == "-") {
    print(frozen.bytes);
  } else {
    OutputFile(output).write(frozen.bytes);
    print(frozen.sha256 + "\n");
  }
  tell(fmt::format("Bundled {} and a table of {}. The hash to cite is {}.", counted(frozen.results, "result"),
                   counted(frozen.rows, "row"), frozen.sha256));
  return Exit::fine;
}

}  // namespace

Command bundle_command() {
  return {"bundle",
          "Freeze a query in one file, with its samples and provenance, and print the hash to cite",
          {{"FILTER", "", "As for query", Option::Count::required},
           output_option(),
           {"--metric", "NAME", "For its table (default: all)", Option::Count::repeated}},
          bundle_query,
          Reach::reads};
}

}  // namespace nightbench
