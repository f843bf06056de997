#pragma once

#include <string>
#include <vector>

#include "base/digest.h"
#include "base/files.h"
#include "core/job.h"

namespace nightbench {

// Adds the whole file to the digest, in constant memory.
void digest_file(const Path& file, Digest& digest);

// Returns text that changes whenever the file may have changed: its device, inode, size, mtime and ctime.
// Unlike the mtime, the ctime cannot be set back.
std::string file_stamp(const Path& file);

// The file's ctime, in seconds since 1970.
double changed_at(const Path& file);

// Hashes files, and remembers each hash in `cache` for as long as the file's stamp stays the same.
class FileHashes {
 public:
  explicit FileHashes(const Path& cache) : folder_(cache / "hashes") {}

  // Throws if the file changes while it is read.
  CheckpointFile hash(const Path& file) const;

  // Records a hash that was computed while the file was written. Nothing else may write that file.
  void remember(const Path& file, const std::string& sha256) const;

 private:
  Path entry_of(const Path& file) const;

  Path folder_;
};

// Where one of a checkpoint's `files` is. `path` is as for identify_checkpoint().
Path checkpoint_file_path(const Path& path, const std::vector<CheckpointFile>& files,
                          const CheckpointFile& file);

// `path` is a model's folder, a single file, or a part of a split GGUF, which stands for all its parts.
Checkpoint identify_checkpoint(const Path& path, const FileHashes& hashes);

// As identify_checkpoint, but ignores remembered hashes: a disk can flip a bit without changing the stamp.
Checkpoint rehash_checkpoint(const Path& path);

// The stamps of all the files that identify_checkpoint reads.
std::string checkpoint_stamp(const Path& path);

}  // namespace nightbench
