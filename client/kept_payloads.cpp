#include "client/kept_payloads.h"

#include <fcntl.h>

#include "checkpoints/cache.h"
#include "checkpoints/stream.h"
#include "storage/sweeps.h"

namespace nightbench {

std::vector<Descriptor> keep_payloads(const DatabasePath& database, Submission& submission) {
  std::vector<PinnedModel*> payloads;
  for (auto& entry : submission.sources) payloads.push_back(&entry.second.pack);
  if (submission.shipped) payloads.push_back(&*submission.shipped);
  for (auto& entry : submission.tokenizers) payloads.push_back(&entry.second);
  std::vector<Descriptor> holds;
  if (payloads.empty()) return holds;

  Sqlite reader = open_reader(database);
  for (const SweepId& id : unfinished_sweeps(reader)) {
    const Submission waiting = load_submission(reader, id).value();
    for (const auto& entry : waiting.payloads())
      holds.push_back(CheckpointCache::hold_entry_of(entry.second->path));
  }

  const CheckpointCache store(database.state_folder() / "payloads", kDefaultCacheLimit);
  for (PinnedModel* payload : payloads) {
    const CheckpointFiles& files = payload->checkpoint.value().files;
    CheckpointCache::Entry entry = store.hold(stream_key(files));
    const Descriptor writing = lock_file(entry.writer_lock());
    const Path kept = entry.files() / files.front().name;
    // That of a sweep which is retried may have gone from both places, and its jobs will say so.
    if (!std::filesystem::exists(kept) && std::filesystem::exists(payload->path)) {
      const Path partial = entry.folder / "partial";
      store.make_room(entry, files.front().size);
      std::filesystem::copy_file(payload->path, partial, std::filesystem::copy_options::overwrite_existing);
      sync_file(open_file(partial, O_RDONLY), partial);
      std::filesystem::rename(partial, kept);
      sync_file(open_file(entry.files(), O_RDONLY), entry.files());
    }
    payload->path = kept;
    holds.push_back(std::move(entry.hold));
  }
  return holds;
}

}  // namespace nightbench
