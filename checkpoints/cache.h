#pragma once

#include <cstdint>
#include <string>

#include "base/files.h"

namespace nightbench {

inline constexpr int64_t kDefaultCacheLimit = int64_t{200} << 30;

// Checkpoints that were fetched or made here, a folder each, up to a total size. Any number of threads and
// processes may share it.
class CheckpointCache {
 public:
  CheckpointCache(Path folder, int64_t limit) : folder_(std::move(folder)), limit_(limit) {}

  // A handle on one cached checkpoint, which is not evicted while the handle lives.
  struct Entry {
    Path folder;
    Descriptor hold;

    Path files() const { return folder / "files"; }
    // The lock file that a process must hold to write the entry.
    Path writer_lock() const { return folder / "lock"; }
  };

  // Opens or creates the entry for `key`, which is hex digits, and marks it as recently used.
  Entry hold(const std::string& key) const;
  // Protects from eviction the entry, of any cache, that contains `file`. Empty if the file is in no cache.
  static Descriptor hold_entry_of(const Path& file);
  // Evicts the least recently used entries until `entry` can grow to `bytes`, within both the limit and the
  // free disk space. If that is impossible, it throws and evicts nothing.
  void make_room(const Entry& entry, int64_t bytes) const;

 private:
  Path folder_;
  int64_t limit_;
};

}  // namespace nightbench
