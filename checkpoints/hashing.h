#pragma once

#include <string>
#include <vector>

#include "base/digest.h"
#include "base/files.h"
#include "core/job.h"

namespace nightbench {

// Adds the whole file to the digest, in constant memory.
void digest_file(const Path& file, Digest& digest);

// Differs whenever the file may have: its device, inode, size, and times of modification and change. The
// last cannot be set back.
std::string file_stamp(const Path& file);

// In seconds since 1970.
double changed_at(const Path& file);

// Hashes files, and remembers each hash in `cache` for as long as the file's stamp stays the same.
class FileHashes {
 public:
  explicit FileHashes(const Path& cache) : folder_(cache / "hashes") {}

  // Throws if the file changes while it is read.
  CheckpointFile hash(const Path& file) const;

  // For a file that was hashed as it was written, and that nothing else writes.
  void remember(const Path& file, const std::string& sha256) const;

 private:
  Path entry_of(const Path& file) const;

  Path folder_;
};

// Of the weights: one file's own hash, or the hash of the lines that sha256sum prints for the shards.
std::string weights_sha256(std::vector<CheckpointFile> weights);

// `path` is a model's folder, or a single file such as a GGUF.
Checkpoint identify_checkpoint(const Path& path, const FileHashes& hashes);

// The same, but reading every byte whatever is remembered: a disk can flip a bit and leave the stamp.
Checkpoint rehash_checkpoint(const Path& path);

// The stamps of all the files that identify_checkpoint reads.
std::string checkpoint_stamp(const Path& path);

}  // namespace nightbench
