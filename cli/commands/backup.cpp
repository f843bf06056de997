#include <fcntl.h>

#include "cli/command.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "coordinator/import_queue.h"

namespace nightbench {
namespace {

void copy_database(const DatabasePath& path, const Path& copy) {
  const bool was_importing = has_unfinished_import(path);
  open_reader(path).copy_to(copy);
  if (was_importing || has_unfinished_import(path))
    tell(
        "An import is under way, so the copy may have only some of its results. Importing that file into the "
        "copy adds the rest.");
}

Exit stream_backup(const Arguments& arguments) {
  const DatabasePath path = arguments.database();
  const ScratchFolder scratch(std::filesystem::exists(path.state_folder())
                                  ? path.state_folder()
                                  : std::filesystem::temp_directory_path());
  const Path copy = scratch.path() / "backup";
  copy_database(path, copy);
  const Descriptor file = open_file(copy, O_RDONLY);
  std::string buffer(size_t{1} << 20, '\0');
  while (const size_t got = read_some(file, buffer.data(), buffer.size(), copy)) print({buffer.data(), got});
  return Exit::fine;
}

Exit back_up(const Arguments& arguments) {
  if (arguments.required("FILE") == "-") return run_beside_database("backup", arguments, stream_backup);
  if (arguments.is_from_login()) throw input_error("the coordinator does not write a file for a login");
  const Path target = std::filesystem::absolute(arguments.output("FILE"));
  if (std::filesystem::is_directory(target))
    throw input_error("{} is a folder; name a file", target.native());
  if (std::filesystem::exists(target) && !arguments.has("--force"))
    throw input_error("{} exists; --force replaces it", target.native());
  // SQLite would apply that log to the copy.
  if (std::filesystem::exists(target.native() + "-wal"))
    throw input_error("{0}-wal exists, so {0} is a database that is in use or was not closed",
                      target.native());
  if (!std::filesystem::is_directory(target.parent_path()))
    throw input_error("there is no folder {}", target.parent_path().native());
  // Beside it, so that the name never stands for half a copy.
  const ScratchFolder scratch(target.parent_path());
  const Path copy = scratch.path() / "backup";
  open_file(copy, O_WRONLY | O_CREAT, 0600);
  if (Client client = arguments.client(); client.database()) {
    copy_database(*client.database(), copy);
  } else if (const Exit exit = run_remotely(client, "backup", arguments.with("FILE", "-").with("-o", copy));
             exit != Exit::fine) {
    return exit;
  }
  const int64_t results = Sqlite(copy, Sqlite::Access::read).integer("SELECT count(*) FROM setups");
  sync_file(open_file(copy, O_RDONLY), copy);
  std::filesystem::rename(copy, target);
  sync_file(open_file(target.parent_path(), O_RDONLY), target.parent_path());
  tell(fmt::format("{} has {}.", target.native(), counted(static_cast<size_t>(results), "result")));
  return Exit::fine;
}

}  // namespace

Command backup_command() {
  return {"backup",
          "Copy the database as it is at one moment, also while a sweep runs",
          {{"FILE", "", "The copy, which --db opens; - is standard output", Option::Count::required},
           {"--force", "", "Replace the file if it exists"}},
          back_up,
          Reach::chooses};
}

}  // namespace nightbench
