#include "storage/restore.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/error.h"
#include "storage/access_keys.h"
#include "storage/schema.h"
#include "storage/verify.h"

namespace nightbench {
namespace {

size_t copy_sound_backup(const Path& backup, const Path& copy) {
  if (!std::filesystem::is_regular_file(backup)) throw input_error("there is no file {}", backup.native());
  try {
    Sqlite original(backup, Sqlite::Access::read);
    if (schema_version(original) == 0) throw input_error("it is empty");
    original.copy_to(copy);
    Sqlite database(copy, Sqlite::Access::write);
    if (Query check = database.query("PRAGMA integrity_check(1)"); check.next() && check.text(0) != "ok")
      throw input_error("it is damaged: {}", check.text(0));
    migrate(database);
    const ChainCheck chain = check_chain(database, "");
    if (!chain.faults.empty()) throw input_error("it does not verify: {}", chain.faults.front());
    return chain.results;
  } catch (const Error& error) {
    if (error.fault() == Fault::disk_full) throw;
    throw input_error("{} cannot be restored: {}", backup.native(), error.what());
  }
}

// None if it cannot be read, which is a usual reason to restore. Its revocations have a file of their own.
std::vector<AccessKey> present_keys(const DatabasePath& path) {
  try {
    Sqlite database(path.file(), Sqlite::Access::read);
    if (schema_version(database) == 0) return {};
    database.settle_on_close();
    return load_keys(database);
  } catch (const Error& error) {
    const bool is_foreign = std::string_view(error.what()).ends_with("is not a nightbench database");
    if (is_foreign) throw;
    return {};
  }
}

Path move_aside(const DatabasePath& path) {
  const Path kept =
      fmt::format("{}.before-restore-{}-{}", path.file().native(), iso_now().substr(0, 10), random_hex(6));
  for (const char* ending : {"", "-wal", "-shm", "-journal"}) {
    if (std::filesystem::exists(path.file().native() + ending))
      std::filesystem::rename(path.file().native() + ending, kept.native() + ending);
  }
  if (std::filesystem::exists(path.staged_imports()))
    std::filesystem::rename(path.staged_imports(), kept.native() + "-imports");
  return kept;
}

}  // namespace

Restoration restore_database(const DatabasePath& path, const Path& backup) {
  if (std::error_code missing; std::filesystem::equivalent(backup, path.file(), missing))
    throw input_error("{} is the database itself; --db names the one to replace", backup.native());
  make_private_folder(path.state_folder());
  const auto lock = try_lock_file(path.writer_lock());
  if (!lock)
    throw environment_error("{} is in use; stop its coordinator or its run first", path.file().native());

  const ScratchFolder scratch(path.state_folder());
  const Path copy = scratch.path() / "restored";
  Restoration done{copy_sound_backup(backup, copy)};
  const bool replaces = std::filesystem::exists(path.file());
  {
    Sqlite database(copy, Sqlite::Access::write);
    Transaction transaction(database);
    keep_revocations(database, path.revocations());
    for (const AccessKey& key : replaces ? present_keys(path) : std::vector<AccessKey>())
      save_key(database, key);
    keep_revocations(database, path.revocations());
    transaction.commit();
  }
  sync_file(open_file(copy, O_RDONLY), copy);
  if (const Path kept = move_aside(path); replaces) done.replaced = kept;
  std::filesystem::rename(copy, path.file());
  sync_file(open_file(path.file().parent_path(), O_RDONLY), path.file().parent_path());
  return done;
}

}  // namespace nightbench
