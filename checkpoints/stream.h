#pragma once

// A checkpoint on its way between machines: its files one after another, as one stream of bytes.

#include <optional>
#include <vector>

#include "base/digest.h"
#include "checkpoints/cache.h"
#include "core/job.h"

namespace nightbench {

using CheckpointFiles = std::vector<CheckpointFile>;

inline constexpr int64_t kChunkBytes = int64_t{256} << 10;
inline constexpr int64_t kWindowBytes = 16 * kChunkBytes;  // on the way at once

// Its key in a cache. Throws an input error unless the names are plain and distinct, and the rest makes
// sense.
std::string stream_key(const CheckpointFiles& files);
int64_t stream_size(const CheckpointFiles& files);
// Where the chunk that starts at `offset` ends. None spans two files.
int64_t chunk_end(const CheckpointFiles& files, int64_t offset);

struct StreamChunk {
  std::string bytes;
  std::string version;  // differs when its file may have changed
};
// `path` is the checkpoint's folder, or its only file. Throws if a file no longer has its size.
StreamChunk read_chunk(const Path& path, const CheckpointFiles& files, int64_t offset);

// Whether each file has been received. It reads none of them.
bool has_all_files(const CheckpointCache::Entry& entry, const CheckpointFiles& files);

// Writes a stream into a cache, going on from what an earlier writer left. A file gets its name only once its
// hash is right. The caller holds the entry, and its writer's lock.
class StreamWriter {
 public:
  StreamWriter(const CheckpointCache& cache, const CheckpointCache::Entry& entry, CheckpointFiles files);

  // Hashes some of what was left, for a small fraction of a second. False once all of it is.
  bool reread();
  // Where the next chunk starts. It goes back if what was left turns out to be damaged.
  int64_t offset() const { return start_ + hashed_; }
  bool is_complete() const { return index_ == files_.size(); }
  // Throws an input error if it ends a file whose hash is then wrong, and starts that file again.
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
