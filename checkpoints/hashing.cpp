#include "checkpoints/hashing.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "core/gguf_names.h"
#include "core/model_folder.h"

namespace nightbench {
namespace {

struct FileState {
  int64_t size;
  double changed_at;
  std::string stamp;
};

FileState file_state(const Path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) throw errno_error("read", file.native(), Fault::input);
  if (!S_ISREG(status.st_mode)) throw input_error("{} is not a regular file", file.native());
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec;
  const timespec changed = status.st_ctimespec;
#else
  const timespec modified = status.st_mtim;
  const timespec changed = status.st_ctim;
#endif
  return {status.st_size, static_cast<double>(changed.tv_sec) + static_cast<double>(changed.tv_nsec) / 1e9,
          fmt::format("{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size, modified.tv_sec,
                      modified.tv_nsec, changed.tv_sec, changed.tv_nsec)};
}

// The weights first, then whatever else says how to read them.
std::vector<Path> checkpoint_files(const Path& path, size_t& weights) {
  if (!std::filesystem::is_directory(path)) {
    const std::vector<std::string> parts = gguf_parts(path);
    weights = parts.size();
    return {parts.begin(), parts.end()};
  }
  if (!std::filesystem::exists(path / kConfigFile)) throw lacks_model_file(path, kConfigFile);
  auto files = mapped(weight_file_names(path), [&](const std::string& name) { return path / name; });
  weights = files.size();
  const std::string whole = files.front().extension() == ".bin" ? kPickledWeightsFile : kWeightsFile;
  if (files.front().filename() != whole && std::filesystem::exists(path / shard_index_of(whole)))
    files.push_back(path / shard_index_of(whole));
  files.push_back(path / kConfigFile);
  return files;
}

// For one file its own hash, and for shards the hash of the lines that sha256sum prints for them.
std::string weights_sha256(std::vector<CheckpointFile> weights) {
  if (weights.size() == 1) return weights.front().sha256;
  std::ranges::sort(weights, {}, &CheckpointFile::name);
  std::string lines;
  for (const CheckpointFile& shard : weights) lines += shard.sha256 + "  " + shard.name + "\n";
  return sha256(lines);
}

}  // namespace

void digest_file(const Path& file, Digest& digest) {
  const Descriptor input = open_file(file, O_RDONLY);
  // malloc puts a large block 16 bytes past a page's start, where Zen 3 copies five times as slowly.
  alignas(64) std::array<char, size_t{1} << 16> buffer{};
  while (const size_t got = read_some(input, buffer.data(), buffer.size(), file))
    digest.add({buffer.data(), got});
}

std::string file_stamp(const Path& file) { return file_state(file).stamp; }

double changed_at(const Path& file) { return file_state(file).changed_at; }

Path FileHashes::entry_of(const Path& file) const {
  // Machines that share a home folder may each have their own number for its device.
  const std::string device = split(file_stamp(file), ' ').front();
  return folder_ / short_hash(device + " " + std::filesystem::canonical(file).native());
}

void FileHashes::remember(const Path& file, const std::string& sha256) const {
  make_folders(folder_);
  write_file_durably(entry_of(file), sha256 + " " + file_stamp(file));
}

CheckpointFile FileHashes::hash(const Path& file) const {
  // Some file systems keep time in steps of two seconds, within which a second write would leave no mark.
  constexpr double kClockStep = 2;
  const FileState state = file_state(file);
  const Path entry = entry_of(file);
  const std::string remembered = try_read_file(entry).value_or("");
  if (const std::string known = remembered.substr(0, 64);
      is_hex(known, 64) && remembered == known + " " + state.stamp) {
    return {file.filename(), state.size, known};
  }
  const bool settled = wall_now() > state.changed_at + kClockStep;
  Digest digest;
  digest_file(file, digest);
  if (file_stamp(file) != state.stamp)
    throw input_error("{} changed while it was being hashed", file.native());
  CheckpointFile hashed{file.filename(), state.size, digest.finish()};
  if (settled) {
    make_folders(folder_);
    write_file_durably(entry, hashed.sha256 + " " + state.stamp);
  }
  return hashed;
}

Checkpoint identify_checkpoint(const Path& path, const FileHashes& hashes) {
  Checkpoint checkpoint;
  size_t weights = 0;
  for (const Path& file : checkpoint_files(path, weights)) {
    checkpoint.files.push_back(hashes.hash(file));
    if (checkpoint.files.size() == weights) checkpoint.sha256 = weights_sha256(checkpoint.files);
  }
  if (checkpoint.files.size() > weights) checkpoint.config_sha256 = checkpoint.files.back().sha256;
  return checkpoint;
}

Path checkpoint_file_path(const Path& path, const std::vector<CheckpointFile>& files,
                          const CheckpointFile& file) {
  if (std::filesystem::is_directory(path)) return path / file.name;
  return files.size() > 1 ? path.parent_path() / file.name : path;
}

Checkpoint rehash_checkpoint(const Path& path) {
  const ScratchFolder no_memory;
  return identify_checkpoint(path, FileHashes(no_memory.path()));
}

std::string checkpoint_stamp(const Path& path) {
  std::string stamps;
  size_t weights = 0;
  for (const Path& file : checkpoint_files(path, weights)) stamps += file_stamp(file) + "\n";
  return stamps;
}

}  // namespace nightbench
