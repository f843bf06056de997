#include "storage/database.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/clock.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/folders.h"
#include "machine/mounts.h"
#include "storage/access_keys.h"
#include "storage/blocks.h"
#include "storage/schema.h"

namespace nightbench {
namespace {

void refuse_network_disk(const Path& file) {
  if (const auto kind = network_file_system(file)) {
    throw input_error(
        "{} is on a network file system ({}), where SQLite's locks and write-ahead log are unsafe; name a "
        "file on a "
        "local disk with --db or NIGHTBENCH_DB, and reach it from other machines with nightbench login",
        file.native(), *kind);
  }
}

bool can_write(const Path& file) {
  return ::access(file.c_str(), W_OK) == 0 && ::access(file.parent_path().c_str(), W_OK) == 0;
}

// After a crash the log stays, and the file may since have been moved, or had a backup copied over it.
// SQLite would delete the log in the first case, and write it into the backup in the second.
bool has_stray_log(const DatabasePath& path) {
  std::error_code missing;
  if (std::filesystem::file_size(path.log(), missing) == 0 || missing) return false;
  return !std::filesystem::exists(path.file()) || !Sqlite(path.file(), Sqlite::Access::read).expects_log();
}

void set_stray_log_aside(const DatabasePath& path, const Notice& notice) {
  const Path kept = path.state_folder() / fmt::format("stray-{}-wal", random_hex(8));
  std::filesystem::rename(path.log(), kept);
  std::filesystem::remove(path.file().native() + "-shm");
  notice(fmt::format(
      "warning: {} was left by a database that has been moved or replaced, and has its newest results. It is "
      "now {}. If you have that database as OLD.db, move this file to OLD.db-wal before you open it",
      path.log().native(), kept.native()));
}

// A database at rest has no log, and starting one has to wait for whoever is reading.
void start_log(Sqlite& database, const Notice& notice) {
  constexpr int kMostSeconds = 3600;
  database.set_patience(1);
  for (int tries = 1;; ++tries) {
    // The second statement reads, and from then on this connection keeps others from dropping the log.
    const bool busy = !database.try_execute("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master");
    if (!busy && database.expects_log()) break;
    if (tries == (busy ? kMostSeconds : 3) || tries > kMostSeconds) {
      throw environment_error("{} {}", database.path().native(),
                              busy ? "is being read by another program"
                                   : "is on a file system that cannot hold a write-ahead log");
    }
    if (busy && tries == 2)
      notice("waiting for another program to finish reading " + database.path().native());
  }
  database.set_patience(Sqlite::kUsualPatience);
}

}  // namespace

// An earlier release left its files expecting a log, which SQLite would have to make before it could read.
Sqlite open_unwritable(const DatabasePath& path) {
  const bool has_log = std::filesystem::exists(path.log());
  const bool frozen = has_log ? has_stray_log(path) : Sqlite(path.file(), Sqlite::Access::read).expects_log();
  Sqlite database(path.file(), frozen ? Sqlite::Access::frozen : Sqlite::Access::read);
  const size_t version = schema_version(database);
  if (version == 0) throw input_error("{} is empty", path.file().native());
  if (version == schema_steps().size()) return database;
  Sqlite copy = database.temporary_copy();
  migrate(copy);
  return copy;
}

DatabasePath::DatabasePath(const Path& file) {
  if (file.empty()) throw input_error("the database's path is empty");
  file_ = std::filesystem::weakly_canonical(std::filesystem::absolute(file));
  if (!file_.has_filename() || std::filesystem::is_directory(file_))
    throw input_error("{} is a folder; --db names a file", file_.native());
}

Path DatabasePath::default_file() {
  const auto chosen = environment_variable("NIGHTBENCH_DB");
  return chosen ? Path(*chosen) : data_folder() / "results.db";
}

Path DatabasePath::socket() const {
  Path beside = state_folder() / "socket";
  if (beside.native().size() < sizeof(sockaddr_un::sun_path)) return beside;
  // Not TMPDIR, which may differ between the coordinator and its clients.
  const Path folder = fmt::format("/tmp/nightbench-{}", ::geteuid());
  make_private_folder(folder);
  return folder / short_hash(file_.native());
}

bool DatabasePath::coordinator_is_up() const {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  socket().native().copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM, 0));
  return ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool DatabasePath::fleet_is_served() const {
  // Shared, so that two who ask at once do not take each other for it.
  const Descriptor lock(::open(fleet_lock().c_str(), O_RDONLY | O_CLOEXEC));
  return lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

std::optional<Writer> try_open_writer(const DatabasePath& path, const Notice& notice) {
  refuse_network_disk(path.file());
  // Before anything is made beside a file that turns out to be someone else's.
  if (std::filesystem::exists(path.file()) && !std::filesystem::exists(path.state_folder()) &&
      !has_stray_log(path)) {
    Sqlite existing(path.file(), Sqlite::Access::read);
    schema_version(existing);
  }
  make_private_folder(path.state_folder());
  auto lock = try_lock_file(path.writer_lock());
  if (!lock) return std::nullopt;
  if (has_stray_log(path)) set_stray_log_aside(path, notice);
  Sqlite database(path.file(), Sqlite::Access::write);
  schema_version(database);
  database.settle_on_close();
  start_log(database, notice);
  database.execute("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON");
  // Ids are hashes, so each result falls on other pages of the indexes, which are best kept at hand.
  database.execute("PRAGMA cache_size = -65536");
  database.pace_checkpoints();
  Transaction upgrade(database);
  migrate(database);
  seal_blocks(database);
  keep_revocations(database, path.revocations());
  upgrade.commit();
  return Writer{std::move(*lock), std::move(database)};
}

Sqlite scratch_database() {
  Sqlite database = Sqlite::temporary();
  migrate(database);
  return database;
}

Sqlite open_reader(const DatabasePath& path) {
  if (!std::filesystem::exists(path.file())) {
    throw input_error("there is no database at {}; nightbench run makes one, and --db names another",
                      path.file().native());
  }
  refuse_network_disk(path.file());
  if (!can_write(path.file())) return open_unwritable(path);
  if (has_stray_log(path)) try_open_writer(path);
  // A writer that holds the lock is either migrating now, or is an older release.
  const Seconds deadline = steady_now() + 10;
  for (;;) {
    Sqlite database(path.file(), Sqlite::Access::read);
    const size_t version = schema_version(database);
    if (version > 0) database.settle_on_close();
    if (version == schema_steps().size()) return database;
    if (version == 0 && !std::filesystem::exists(path.state_folder()))
      throw input_error("{} is empty", path.file().native());
    if (try_open_writer(path)) continue;
    if (steady_now() > deadline)
      throw environment_error("{} needs upgrading; restart its coordinator with this release",
                              path.file().native());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace nightbench
