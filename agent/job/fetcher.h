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

  // Outlasts any cut, and a coordinator that is away. Throws if the coordinator refuses, if the bytes have
  // the wrong hash, or once `cancel` is raised.
  void fetch(const Job& job, Payload payload, StreamWriter& writer, const Wakeup& cancel,
             const Notice& progress);

 private:
  void write_chunk(const message::Chunk& chunk, const std::string& key, StreamWriter& writer);

  Target coordinator_;
  std::mutex mutex_;
  // Why a version of a checkpoint's file was wrong, so that each further job does not fetch it all again.
  std::map<std::string, std::string> wrong_;
};

}  // namespace nightbench
