#include "storage/restore.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

Exit restore_backup(const Arguments& arguments) {
  if (!arguments.client().database())
    throw input_error(
        "restore replaces a database on this machine, and you are logged in to a coordinator; run it there, "
        "or name one with --db");
  const DatabasePath database = arguments.database();
  const Restoration done = restore_database(database, arguments.required("BACKUP"));
  tell(fmt::format("{} has the backup's {}.", database.file().native(), counted(done.results, "result")));
  if (done.replaced) tell(fmt::format("What it held before is in {}.", done.replaced->native()));
  return Exit::fine;
}

}  // namespace

Command restore_command() {
  return {"restore",
          "Go back to a backup; the present database is kept beside it, and revoked keys stay revoked",
          {{"BACKUP", "", "A file that backup wrote", Option::Count::required}},
          restore_backup};
}

}  // namespace nightbench
