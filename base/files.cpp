#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "base/digest.h"
#include "base/error.h"
#include "base/units.h"

namespace nightbench {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  const Descriptor old(std::exchange(fd_, std::exchange(other.fd_, -1)));
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

void allow_many_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  // macOS refuses more than a limit of its own, which it does not report here.
  for (rlim_t wanted = std::min<rlim_t>(limit.rlim_max, 1 << 16); wanted > limit.rlim_cur; wanted /= 2) {
    if (const rlimit raised{wanted, limit.rlim_max}; ::setrlimit(RLIMIT_NOFILE, &raised) == 0) return;
  }
}

Descriptor open_file(const Path& path, int flags, mode_t mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw errno_error("open", path.native());
  return file;
}

size_t read_some(const Descriptor& file, char* buffer, size_t size, const Path& path) {
  for (;;) {
    const ssize_t got = ::read(file.get(), buffer, size);
    if (got >= 0) return static_cast<size_t>(got);
    if (errno != EINTR) throw errno_error("read", path.native());
  }
}

std::string read_at(const Path& path, int64_t offset, size_t size) {
  const Descriptor file = open_file(path, O_RDONLY);
  if (::lseek(file.get(), offset, SEEK_SET) < 0) throw errno_error("read", path.native());
  std::string bytes(size, '\0');
  size_t filled = 0;
  while (const size_t got = read_some(file, bytes.data() + filled, size - filled, path)) filled += got;
  bytes.resize(filled);
  return bytes;
}

void write_all(const Descriptor& file, std::string_view bytes, const Path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw errno_error("write", path.native());
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void sync_file(const Descriptor& file, const Path& path) {
#ifdef __APPLE__
  // fsync leaves the data in the drive's cache there. Some file systems lack the stronger call.
  if (::fcntl(file.get(), F_FULLFSYNC) == 0) return;
#endif
  if (::fsync(file.get()) != 0) throw errno_error("sync", path.native());
}

std::string read_file(const Path& path, size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw errno_error("read", path.native(), Fault::input);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    throw input_error("{} is a folder, not a file", path.native());
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (const size_t got = read_some(file, buffer.data(), buffer.size(), path)) {
    bytes.append(buffer.data(), got);
    if (bytes.size() > limit) {
      throw input_error("{} is larger than the limit of {}", path.native(),
                        format_quantity(static_cast<double>(limit), "B"));
    }
  }
  return bytes;
}

std::optional<std::string> try_read_file(const Path& path) {
  if (::access(path.c_str(), R_OK) != 0) return std::nullopt;
  try {
    return read_file(path, size_t{16} << 20);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_file(const Path& path, std::string_view bytes) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC), bytes, path);
}

void write_file_durably(const Path& path, std::string_view bytes, mode_t mode) {
  const Path partial = path.native() + "." + random_hex(8) + ".partial";
  try {
    const Descriptor file = open_file(partial, O_WRONLY | O_CREAT | O_EXCL, mode);
    write_all(file, bytes, path);
    sync_file(file, path);
    if (std::rename(partial.c_str(), path.c_str()) != 0) throw errno_error("write", path.native());
  } catch (const Error&) {
    ::unlink(partial.c_str());
    throw;
  }
  const Path folder = std::filesystem::absolute(path).parent_path();
  sync_file(open_file(folder, O_RDONLY), folder);
}

void sync_file_system([[maybe_unused]] const Path& path) {
#ifdef __linux__
  ::syncfs(open_file(path, O_RDONLY).get());
#else
  ::sync();
#endif
}

bool is_open_as(const Descriptor& file, const Path& path) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(file.get(), &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

bool names_a_descriptor(const Path& path) {
  const std::string name = path.lexically_normal();
  return name == "/dev/stdin" || name == "/dev/stdout" || name == "/dev/stderr" ||
         name.starts_with("/dev/fd/") || name.starts_with("/proc/self/fd/");
}

bool is_program_file(const Path& path) {
  const bool script = path.extension() == ".py" || path.extension() == ".sh";
  std::error_code denied;
  return std::filesystem::is_regular_file(path, denied) &&
         ::access(path.c_str(), script ? R_OK : R_OK | X_OK) == 0;
}

void make_folders(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  errno = error.value();
  if (error) throw errno_error("make the folder", path.native());
}

int64_t free_bytes(Path path) {
  std::error_code error;
  path = std::filesystem::absolute(path);
  while (!std::filesystem::exists(path, error) && path.has_relative_path()) path = path.parent_path();
  const std::filesystem::space_info space = std::filesystem::space(path, error);
  // Some file systems have no size to tell.
  return error || space.capacity == 0 ? INT64_MAX
                                      : static_cast<int64_t>(std::min<uintmax_t>(space.available, INT64_MAX));
}

void make_private_folder(const Path& path) {
  make_folders(std::filesystem::absolute(path / "").parent_path().parent_path());
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
    throw errno_error("make the folder", path.native());
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) throw errno_error("inspect", path.native());
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid()) {
    throw environment_error("{} must be a folder that belongs to this user", path.native());
  }
  if ((status.st_mode & 077) != 0 && ::chmod(path.c_str(), 0700) != 0)
    throw errno_error("protect", path.native());
}

std::optional<Descriptor> try_lock_file(const Path& path) {
  Descriptor file = open_file(path, O_RDWR | O_CREAT);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) throw errno_error("lock", path.native());
  return std::nullopt;
}

Descriptor lock_file(const Path& path) {
  Descriptor file = open_file(path, O_RDWR | O_CREAT);
  while (::flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) throw errno_error("lock", path.native());
  }
  return file;
}

ScratchFolder::ScratchFolder(const Path& parent) : path_(parent / ("nightbench-" + random_hex(12))) {
  make_private_folder(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace nightbench
