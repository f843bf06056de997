#include "cli/command.h"
#include "cli/terminal.h"
#include "views/agent_tables.h"

namespace nightbench {
namespace {

Exit list_agents(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  const DatabasePath path = arguments.database();
  Sqlite database = open_reader(path);
  print(render(agents_table(view_agents(path, database), format), format));
  return Exit::fine;
}

}  // namespace

Command agents_command() {
  return {"agents", "List the fleet's agents", {kFormatOption}, list_agents, Reach::reads};
}

}  // namespace nightbench
