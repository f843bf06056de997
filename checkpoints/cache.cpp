#include "checkpoints/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace nightbench {
namespace {

constexpr const char* kPromisedFile =
    "size";  // what the entry will come to, so that two writers do not count on the same room

int64_t bytes_under(const Path& folder) {
  int64_t bytes = 0;
  std::error_code gone;
  for (std::filesystem::recursive_directory_iterator file(folder, gone), end; file != end;
       file.increment(gone)) {
    if (const uintmax_t size = file->file_size(gone); !gone && file->path() != folder / kPromisedFile)
      bytes += static_cast<int64_t>(size);
  }
  return bytes;
}

// Beside the folder, so that it outlasts an eviction. Its time of change is the entry's last use.
Path hold_file(const Path& folder) { return folder.native() + ".hold"; }

struct Evictable {
  std::filesystem::file_time_type used_at;
  Path folder;
  int64_t bytes;
  Descriptor lock;
};

}  // namespace

CheckpointCache::Entry CheckpointCache::hold(const std::string& key) const {
  if (key.empty() || !is_hex(key, key.size()))
    throw input_error("'{}' is no key of the cache", shorten(key, 80));
  make_folders(folder_);
  Entry entry{folder_ / key, open_file(hold_file(folder_ / key), O_RDWR | O_CREAT)};
  while (::flock(entry.hold.get(), LOCK_SH) != 0) {
    if (errno != EINTR) throw errno_error("lock", entry.folder.native());
  }
  ::futimens(entry.hold.get(), nullptr);
  make_private_folder(entry.folder);  // it may hold a private repository, or shipped files with secrets
  make_folders(entry.files());
  return entry;
}

Descriptor CheckpointCache::hold_entry_of(const Path& file) {
  const Path entry = file.parent_path().parent_path();
  if (file.parent_path().filename() != "files" || !is_hex(entry.filename().native(), 32) ||
      ::access(hold_file(entry).c_str(), R_OK | W_OK) != 0)
    return {};
  return CheckpointCache(entry.parent_path(), kDefaultCacheLimit).hold(entry.filename()).hold;
}

void CheckpointCache::make_room(const Entry& entry, int64_t bytes) const {
  constexpr int64_t kLeftFree = int64_t{64} << 20;  // for results
  const Descriptor alone = lock_file(folder_ / "lock");
  int64_t held = 0;
  int64_t spare = 0;
  std::vector<Evictable> others;
  for (const auto& other : std::filesystem::directory_iterator(folder_)) {
    // --cache-dir may name a folder in which the user has checkpoints of their own.
    if (other.path() == entry.folder || !other.is_directory() ||
        !std::filesystem::exists(hold_file(other.path())))
      continue;
    const int64_t size = bytes_under(other.path());
    if (auto lock = try_lock_file(hold_file(other.path()))) {
      others.push_back(
          {std::filesystem::last_write_time(hold_file(other.path())), other.path(), size, std::move(*lock)});
      spare += size;
    } else {
      held += std::max<int64_t>(
          size, std::strtoll(try_read_file(other.path() / kPromisedFile).value_or("").c_str(), nullptr, 10));
    }
  }
  const auto text = [](int64_t amount) { return format_quantity(static_cast<double>(amount), "B"); };
  if (held + bytes > limit_) {
    throw environment_error("the checkpoint needs {}, and {} is limited to {}{}; raise --cache-limit",
                            text(bytes), folder_.native(), text(limit_),
                            held > 0 ? ", of which " + text(held) + " is in use" : "");
  }
  const int64_t free = free_bytes(folder_);
  const int64_t short_on_disk = bytes - bytes_under(entry.folder) + kLeftFree - free;
  if (short_on_disk > spare) {
    // Waiting for room makes sense only on a disk that could have it.
    const bool could_fit = std::cmp_less(bytes + kLeftFree, std::filesystem::space(folder_).capacity);
    throw Error(could_fit ? Fault::disk_full : Fault::environment,
                fmt::format("the checkpoint needs {} in {}, which has {} free", text(bytes), folder_.native(),
                            text(free)));
  }
  std::ranges::sort(others, {}, &Evictable::used_at);
  int64_t excess = std::max(held + spare + bytes - limit_, short_on_disk);
  for (const Evictable& other : others) {
    if (excess <= 0) break;
    std::filesystem::remove_all(other.folder);
    excess -= other.bytes;
  }
  write_file(entry.folder / kPromisedFile, std::to_string(bytes));
}

}  // namespace nightbench
