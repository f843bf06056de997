#include "workflows/doctor.h"

#include <algorithm>

#include "base/folders.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace nightbench {

Command doctor_command() {
  return {"doctor",
          "Say what would spoil measurements on this machine, and how to mend it",
          {kFormatOption},
          [](const Arguments& arguments) {
            const std::vector<Finding> findings =
                examine_machine(cache_folder(), arguments.database().file());
            const TableFormat format = arguments.format();
            Table table{{"check", "state", "detail"}, {}};
            if (!is_for_people(format)) table.columns.emplace_back("remedy");
            for (const Finding& finding : findings) {
              table.rows.push_back({finding.check, name_of(finding.health), finding.detail});
              if (!is_for_people(format)) {
                table.rows.back().push_back(Cell::text(finding.remedy));
              } else if (!finding.remedy.empty()) {
                table.rows.push_back({Cell(), "remedy", finding.remedy});
              }
            }
            print(render(table, format));
            return std::ranges::count(findings, Health::broken, &Finding::health) == 0 ? Exit::fine
                                                                                       : Exit::environment;
          }};
}

}  // namespace nightbench
