#pragma once

#include "base/text.h"
#include "storage/sqlite.h"

namespace nightbench {

// The paths of a database FILE and of its private folder FILE-state/, which holds the locks, the
// coordinator's key and socket, unfinished sweeps' files and secrets, and the spools (undelivered results) of
// `nightbench run`.
class DatabasePath {
 public:
  // Makes `file` canonical, so that two paths to one database give the same lock and socket.
  explicit DatabasePath(const Path& file);
  // Returns the file that NIGHTBENCH_DB names, else results.db in the user's data folder.
  static Path default_file();

  const Path& file() const { return file_; }
  Path state_folder() const { return file_.native() + "-state"; }
  // A fleet's coordinator takes this lock first, and holds it while it waits for the writer's lock too.
  Path fleet_lock() const { return state_folder() / "fleet.lock"; }
  Path writer_lock() const { return state_folder() / "lock"; }
  Path staged_imports() const { return state_folder() / "imports"; }
  Path revocations() const { return state_folder() / "revocations"; }
  Path log() const { return file_.native() + "-wal"; }  // SQLite's write-ahead log
  // The coordinator's local socket. It is in the state folder, unless that path is too long for a socket.
  Path socket() const;
  // Whether a coordinator is accepting connections on the socket.
  bool coordinator_is_up() const;
  // Whether the fleet's coordinator is up, or is waiting to take over.
  bool fleet_is_served() const;
  // Whether the database's disk has enough free space for a coordinator to resume after the disk was full.
  bool has_room() const { return free_bytes(file_) >= int64_t{4} << 20; }

 private:
  Path file_;
};

// The only connection that may write the database, and the writer_lock() that keeps other writers out.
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

// Opens a read-only connection, which never blocks the writer. A database of an older version is migrated
// first, in a temporary copy if the file cannot be written. Throws an input error if the file is missing.
Sqlite open_reader(const DatabasePath& path);
// Like open_reader(), but never changes the file.
Sqlite open_unwritable(const DatabasePath& path);

}  // namespace nightbench
