#include "web/report.h"

#include "cli/command.h"
#include "cli/output_file.h"
#include "cli/terminal.h"

namespace nightbench {

Command report_command() {
  return {"report",
          "Write the dashboard's pages as one HTML file that works offline",
          {{"FILTER", "", "As for query (default: all results)"},
           {"--sweeps", "N", "How many of the newest sweeps get a page (default: 20)"},
           kOutputOption,
           kForceOption},
          [](const Arguments& arguments) {
            OutputFile file("report", arguments);
            const ReportOptions options{arguments.text("FILTER").value_or(""),
                                        static_cast<size_t>(arguments.count("--sweeps", 20, 1000))};
            file.write(report_html(arguments.database(), options, tell));
            return Exit::fine;
          },
          Reach::reads};
}

}  // namespace nightbench
