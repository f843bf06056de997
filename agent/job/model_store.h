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
  std::string stamp;  // checkpoint_stamp() when the files were hashed
  Descriptor hold{};  // keeps the model from being evicted from the cache
  // False for a `random:` config that nightbench cannot read, of which there is only the hash.
  bool has_weights = true;

  // Whether the model's files have changed since they were hashed.
  bool has_changed() const;
};

// Waits for the cache entry's write lock, and returns it. Throws once `cancel` is raised.
Descriptor wait_to_write(const CheckpointCache::Entry& entry, const Wakeup& cancel);

// Writes what is missing of a checkpoint.
using FetchCheckpoint = std::function<void(StreamWriter&)>;

struct ModelStore {
  Path cache_folder;
  int64_t limit = kDefaultCacheLimit;  // of the cache, in bytes

  // Returns a local copy of the model. A `random:` model is generated. Other files are looked for at the
  // submitter's path, in this machine's Hugging Face cache and in nightbench's cache, and fetched if none has
  // the pinned hashes. A hub model that the submitter's cache has lost is downloaded again. Throws if that
  // fails too, or once `cancel` is raised.
  LocalModel obtain(const PinnedModel& pinned, const Wakeup& cancel, const FetchCheckpoint& fetch = {}) const;

 private:
  LocalModel obtain_as_submitted(const PinnedModel& pinned, const Wakeup& cancel,
                                 const FetchCheckpoint& fetch) const;
};

}  // namespace nightbench
