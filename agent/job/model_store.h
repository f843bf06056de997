#pragma once

#include <functional>
#include <string>

#include "base/wakeup.h"
#include "checkpoints/hashing.h"
#include "checkpoints/stream.h"

namespace nightbench {

// A job's model on this machine, with the hashes that its files have here.
struct LocalModel {
  Path path;
  Checkpoint checkpoint;
  std::string stamp;
  Descriptor hold{};  // keeps it in the cache

  // Since it was hashed.
  bool has_changed() const;
};

// Takes the lock of the entry's writer. Throws once `cancel` is raised.
Descriptor wait_to_write(const CheckpointCache::Entry& entry, const Wakeup& cancel);

// Writes what is missing of a checkpoint.
using FetchCheckpoint = std::function<void(StreamWriter&)>;

struct ModelStore {
  Path cache_folder;
  int64_t limit = kDefaultCacheLimit;

  // Writes out a `random:` model. Otherwise looks for the pinned files at the submitter's path, in this
  // machine's Hugging Face cache and in its own, and fetches them if none has them with the right hashes.
  // One from the hub that the submitter's cache has lost is downloaded again. Throws if that fails too; and
  // gives up, with an error, once `cancel` is raised.
  LocalModel obtain(const PinnedModel& pinned, const Wakeup& cancel, const FetchCheckpoint& fetch = {}) const;

 private:
  LocalModel obtain_as_submitted(const PinnedModel& pinned, const Wakeup& cancel,
                                 const FetchCheckpoint& fetch) const;
};

}  // namespace nightbench
