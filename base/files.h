#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/immovable.h"

namespace nightbench {

using Path = std::filesystem::path;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Raises this process's limit on open descriptors as far as it may. The usual one is 1024, and on macOS 256.
void allow_many_descriptors();

// open(2) with close-on-exec. Throws when it fails.
Descriptor open_file(const Path& path, int flags, mode_t mode = 0644);
// Reads up to `size` bytes; 0 at the end.
size_t read_some(const Descriptor& file, char* buffer, size_t size, const Path& path);
// Reads `size` bytes from `offset`, or fewer if the file ends first.
std::string read_at(const Path& path, int64_t offset, size_t size);
void write_all(const Descriptor& file, std::string_view bytes, const Path& path);
// Returns once the file's contents would survive a power cut.
void sync_file(const Descriptor& file, const Path& path);

// Throws an input error when the file cannot be read, or is larger than `limit` bytes.
std::string read_file(const Path& path, size_t limit);
// Like read_file(), but returns nothing on failure. For small files that may be missing, as under /proc.
std::optional<std::string> try_read_file(const Path& path);
void write_file(const Path& path, std::string_view bytes);
// After a crash, `path` holds all of the new bytes, or what it held before.
void write_file_durably(const Path& path, std::string_view bytes, mode_t mode = 0644);

// Flushes all pending writes of the file system that holds `path`.
void sync_file_system(const Path& path);
// Whether the path still names the file that is open.
bool is_open_as(const Descriptor& file, const Path& path);

// Whether it is such as /dev/stdin or /dev/fd/63, which each process sees as whatever it has open itself.
bool names_a_descriptor(const Path& path);

// Whether the path is an executable file, or a readable .py or .sh script.
bool is_program_file(const Path& path);

void make_folders(const Path& path);
// Returns how many bytes this user can still write on the disk where `path` is, or would be.
int64_t free_bytes(Path path);
// Makes a folder that only this user can enter. Throws if another user owns it.
void make_private_folder(const Path& path);

// An exclusive lock that lasts as long as the descriptor, and so never outlives a crashed process.
std::optional<Descriptor> try_lock_file(const Path& path);
Descriptor lock_file(const Path& path);

// A new private folder under `parent`, removed with its contents on destruction.
class ScratchFolder : Immovable {
 public:
  explicit ScratchFolder(const Path& parent = std::filesystem::temp_directory_path());
  ~ScratchFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace nightbench
