#pragma once

// A checkpoint on its way between machines: its files one after another, as one stream of bytes.

#include <vector>

#include "base/digest.h"
#include "checkpoints/cache.h"
#include "core/job.h"

namespace nightbench {

using CheckpointFiles = std::vector<CheckpointFile>;

inline constexpr int64_t kChunkBytes = int64_t{256} << 10;
inline constexpr int64_t kWindowBytes = 16 * kChunkBytes;  // the most that is in flight at once

// Returns the checkpoint's key in a CheckpointCache. Throws an input error unless the file names are plain
// and distinct, and the hashes and sizes are valid.
std::string stream_key(const CheckpointFiles& files);
int64_t stream_size(const CheckpointFiles& files);
// Returns the end of the chunk that starts at `offset`. A chunk never spans two files.
int64_t chunk_end(const CheckpointFiles& files, int64_t offset);

struct StreamChunk {
  std::string bytes;
  std::string version;  // changes whenever the chunk's file may have changed
};
// `path` is the checkpoint's folder, or its first file. Throws if a file no longer has its size.
StreamChunk read_chunk(const Path& path, const CheckpointFiles& files, int64_t offset);

// Whether every file has been received. It does not read their contents.
bool has_all_files(const CheckpointCache::Entry& entry, const CheckpointFiles& files);

// Writes a stream into a cache, resuming an earlier writer's partial file. A file gets its final name only
// once its hash is right. The caller holds the entry and its writer_lock().
class StreamWriter {
 public:
  StreamWriter(const CheckpointCache& cache, const CheckpointCache::Entry& entry, CheckpointFiles files);

  // Hashes the next part of an earlier writer's partial file, briefly. Returns true while more remains.
  bool reread();
  // Where the next chunk must start. It moves back if the partial file turns out to be damaged.
  int64_t offset() const { return start_ + hashed_; }
  bool is_complete() const { return index_ == files_.size(); }
  // If the chunk completes a file whose hash is wrong, throws an input error and restarts that file.
  void append(std::string_view chunk);

 private:
  void open_next_file();
  void settle();

  Path folder_;
  Path partial_;
  CheckpointFiles files_;
  size_t index_ = 0;   // of the file being written
  int64_t start_ = 0;  // of that file in the stream
  int64_t left_over_ = 0;
  int64_t hashed_ = 0;
  int64_t synced_ = 0;
  Digest digest_;
  Descriptor file_;
};

}  // namespace nightbench
