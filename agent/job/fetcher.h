#pragma once

#include <map>
#include <mutex>

#include "base/wakeup.h"
#include "checkpoints/stream.h"
#include "protocol/connection.h"

namespace nightbench {

// Streams checkpoints from the coordinator. Each transfer has a connection of its own, so that heartbeats
// never queue behind it, and asks for more only as it writes. Thread-safe.
class Fetcher {
 public:
  explicit Fetcher(Target coordinator) : coordinator_(std::move(coordinator)) {}

  // Keeps retrying while the connection or the coordinator is down. Throws if the coordinator refuses, if the
  // bytes have the wrong hash, or once `cancel` is raised.
  void fetch(const Job& job, Payload payload, StreamWriter& writer, const Wakeup& cancel,
             const Notice& progress);

 private:
  void write_chunk(const message::Chunk& chunk, const std::string& key, StreamWriter& writer);

  Target coordinator_;
  std::mutex mutex_;
  // The error for each version of a file that failed its check, so that later jobs do not fetch it again.
  std::map<std::string, std::string> wrong_;
};

}  // namespace nightbench
