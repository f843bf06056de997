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

  // Not evicted for as long as this lives.
  struct Entry {
    Path folder;
    Descriptor hold;

    Path files() const { return folder / "files"; }
    // For whoever writes the entry.
    Path writer_lock() const { return folder / "lock"; }
  };

  // Counts as a use. `key` is hex digits.
  Entry hold(const std::string& key) const;
  // The same for the entry, of any cache, that has this file. Empty if none has.
  static Descriptor hold_entry_of(const Path& file);
  // Evicts what was used longest ago, until the entry can grow to `bytes` within the limit and the disk. If
  // it cannot, it throws and evicts nothing.
  void make_room(const Entry& entry, int64_t bytes) const;

 private:
  Path folder_;
  int64_t limit_;
};

}  // namespace nightbench
