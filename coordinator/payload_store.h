#pragma once

#include <map>

#include "checkpoints/stream.h"
#include "protocol/messages.h"

namespace nightbench {

// Holds payloads (checkpoints, commits and shipped files): receives remote submitters' uploads, and serves
// agents' downloads. Each call does a bounded amount of work, so that heartbeats are answered in between.
class PayloadStore {
 public:
  explicit PayloadStore(CheckpointCache cache) : cache_(std::move(cache)) {}

  message::Stored store(const message::Store& piece, Seconds now);
  message::Chunk fetch(const Submission& sweep, const PinnedModel& model, int64_t offset) const;

  // Protects the sweep's payloads from eviction until let_go(). Returns false if an upload is incomplete.
  bool keep_for(const Submission& sweep);
  void let_go(const SweepId& sweep);
  void forget_idle_uploads(Seconds now);

 private:
  struct Upload {
    Upload(const CheckpointCache& cache, const CheckpointFiles& files)
        : entry(cache.hold(stream_key(files))), writer(cache, entry, files) {}

    CheckpointCache::Entry entry;
    StreamWriter writer;
    Seconds touched_at = 0;
  };

  CheckpointCache cache_;
  std::map<std::string, Upload> uploads_;  // by key
  std::map<SweepId, std::map<std::string, CheckpointCache::Entry>> kept_;
  std::map<SweepId, std::map<std::string, Descriptor>> in_place_;  // what a local submitter has cached
};

}  // namespace nightbench
