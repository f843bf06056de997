#pragma once

#include "base/text.h"
#include "storage/sqlite.h"

namespace nightbench {

// Where a database is, and the private files that go with it: FILE-state/ holds the writer's lock, the
// coordinator's key and socket, what waiting sweeps need, and the spools of `run`.
class DatabasePath {
 public:
  // Two spellings of one file give the same paths.
  explicit DatabasePath(const Path& file);
  // NIGHTBENCH_DB, else in the user's data folder.
  static Path default_file();

  const Path& file() const { return file_; }
  Path state_folder() const { return file_.native() + "-state"; }
  // A fleet's coordinator takes this lock first, and holds it while it waits for the writer's lock too.
  Path fleet_lock() const { return state_folder() / "fleet.lock"; }
  Path writer_lock() const { return state_folder() / "lock"; }
  Path revocations() const { return state_folder() / "revocations"; }
  Path log() const { return file_.native() + "-wal"; }
  // In the state folder, unless that path would be too long for a socket.
  Path socket() const;
  // Whether a coordinator is accepting connections on the socket.
  bool coordinator_is_up() const;
  // Whether the fleet's coordinator is up, or is waiting to take over.
  bool fleet_is_served() const;
  // Whether its disk has room enough for a coordinator that was paused to go on.
  bool has_room() const { return free_bytes(file_) >= int64_t{4} << 20; }

 private:
  Path file_;
};

// The one connection that writes, holding the lock that makes it so.
struct Writer {
  Descriptor lock;
  Sqlite database;
};

// Opens the database for writing, and creates or migrates it. Returns nothing if another process is the
// writer. Once the writer has closed, the database file is complete without its write-ahead log.
std::optional<Writer> try_open_writer(
    const DatabasePath& path, const Notice& notice = [](const std::string&) {});

// Returns an empty database with the full schema, for working on results that are in no database file.
Sqlite scratch_database();

// A read-only connection, which never blocks a writer that is at work. An older database is migrated first:
// in memory, if it cannot be written. Throws an input error if there is none.
Sqlite open_reader(const DatabasePath& path);

}  // namespace nightbench
