#include "workflows/export.h"

#include "cli/command.h"
#include "cli/output_file.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

Exit export_to_file(const Arguments& arguments) {
  const auto format = arguments.parsed("--as", parse_name<ExportFormat>).value();
  Sqlite database = open_reader(arguments.database());
  OutputFile file("export", arguments);
  export_results(
      database, arguments.text("FILTER").value_or(""), format,
      [&](std::string_view piece) { file.write(piece); }, tell);
  file.finish();
  return Exit::fine;
}

}  // namespace

Command export_command() {
  return {"export",
          "Write results in a layout for other tools",
          {{"FILTER", "", "As for query (default: all results)"},
           {"--as", "FORMAT", join(all_names<ExportFormat>(), ", "), Option::Count::required},
           kOutputOption,
           kForceOption},
          export_to_file,
          Reach::reads};
}

}  // namespace nightbench
