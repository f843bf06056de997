#include "checkpoints/stream.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "checkpoints/hashing.h"
#include "core/model_folder.h"

namespace nightbench {
namespace {

// The file that holds the byte, and the byte's offset there.
std::pair<const CheckpointFile&, int64_t> locate_byte(const CheckpointFiles& files, int64_t offset) {
  for (const CheckpointFile& file : files) {
    if (offset >= 0 && offset < file.size) return {file, offset};
    if (offset > 0) offset -= file.size;
  }
  throw input_error("the offset is outside the checkpoint");
}

bool has_size(const Path& file, int64_t size) {
  std::error_code missing;
  return std::cmp_equal(std::filesystem::file_size(file, missing), size);
}

}  // namespace

std::string stream_key(const CheckpointFiles& files) {
  constexpr size_t kMostFiles = 4096;
  constexpr int64_t kLargestFile = int64_t{1} << 44;
  if (files.empty() || files.size() > kMostFiles)
    throw input_error("a checkpoint has 1 to {} files", kMostFiles);
  std::set<std::string> names;
  std::string lines;
  for (const CheckpointFile& file : files) {
    if (!is_plain_file_name(file.name) || !names.insert(lowercase(file.name)).second)
      throw input_error("'{}' cannot be a file of a checkpoint: it needs a plain name of its own",
                        shorten(file.name, 200));
    if (!is_hex(file.sha256, 64) || file.size < 0 || file.size > kLargestFile)
      throw input_error("{} has no proper hash or size", file.name);
    lines += fmt::format("{} {} {}\n", file.sha256, file.size, file.name);
  }
  return sha256(lines).substr(0, 32);
}

int64_t stream_size(const CheckpointFiles& files) {
  int64_t size = 0;
  for (const CheckpointFile& file : files) size += file.size;
  return size;
}

int64_t chunk_end(const CheckpointFiles& files, int64_t offset) {
  const auto [file, within] = locate_byte(files, offset);
  return offset + std::min(kChunkBytes, file.size - within);
}

StreamChunk read_chunk(const Path& path, const CheckpointFiles& files, int64_t offset) {
  const auto [file, within] = locate_byte(files, offset);
  const Path source = checkpoint_file_path(path, files, file);
  const std::string stamp = file_stamp(source);
  const auto size = static_cast<size_t>(chunk_end(files, offset) - offset);
  StreamChunk chunk{read_at(source, within, size), short_hash(stamp)};
  if (chunk.bytes.size() != size || !has_size(source, file.size))
    throw input_error("{} has changed since the sweep was submitted", source.native());
  return chunk;
}

bool has_all_files(const CheckpointCache::Entry& entry, const CheckpointFiles& files) {
  return std::ranges::all_of(
      files, [&](const CheckpointFile& file) { return has_size(entry.files() / file.name, file.size); });
}

StreamWriter::StreamWriter(const CheckpointCache& cache, const CheckpointCache::Entry& entry,
                           CheckpointFiles files)
    : folder_(entry.files()), partial_(entry.folder / "partial"), files_(std::move(files)) {
  stream_key(files_);
  if (!has_all_files(entry, files_)) cache.make_room(entry, stream_size(files_));
  open_next_file();
  settle();
}

void StreamWriter::open_next_file() {
  while (!is_complete() && has_size(folder_ / files_[index_].name, files_[index_].size))
    start_ += files_[index_++].size;
  hashed_ = synced_ = left_over_ = 0;
  digest_ = Digest();
  if (is_complete()) return;
  file_ = open_file(partial_, O_WRONLY | O_CREAT | O_APPEND);
  left_over_ = std::min(static_cast<int64_t>(std::filesystem::file_size(partial_)), files_[index_].size);
  std::filesystem::resize_file(partial_, static_cast<uintmax_t>(left_over_));
}

bool StreamWriter::reread() {
  for (int chunks = 0; chunks < 256 && hashed_ < left_over_; ++chunks) {
    const std::string bytes =
        read_at(partial_, hashed_, static_cast<size_t>(std::min(kChunkBytes, left_over_ - hashed_)));
    if (bytes.empty()) throw environment_error("{} was cut short while it was being read", partial_.native());
    digest_.add(bytes);
    hashed_ += std::ssize(bytes);
  }
  settle();
  return hashed_ < left_over_;
}

void StreamWriter::append(std::string_view chunk) {
  // So that the last sync is short, since a coordinator does nothing else meanwhile.
  constexpr int64_t kMostUnsynced = int64_t{64} << 20;
  if (hashed_ < left_over_ || offset() + std::ssize(chunk) != chunk_end(files_, offset()))
    throw input_error("a chunk has the wrong size");
  write_all(file_, chunk, partial_);
  digest_.add(chunk);
  hashed_ += std::ssize(chunk);
  if (hashed_ - synced_ >= kMostUnsynced) {
    sync_file(file_, partial_);
    synced_ = hashed_;
  }
  settle();
}

// Ends each file that has all its bytes.
void StreamWriter::settle() {
  while (!is_complete() && hashed_ == files_[index_].size) {
    const CheckpointFile& file = files_[index_];
    const bool right = digest_.finish() == file.sha256;
    const bool resumed = left_over_ > 0;
    if (right) {
      sync_file(file_, partial_);
      std::filesystem::rename(partial_, folder_ / file.name);
    } else {
      std::filesystem::remove(partial_);
    }
    open_next_file();
    if (!right && !resumed)
      throw input_error("{} has changed since it was hashed: what arrived has another SHA-256", file.name);
  }
}

}  // namespace nightbench
