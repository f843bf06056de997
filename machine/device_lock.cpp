#include "machine/device_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "base/digest.h"
#include "base/error.h"
#include "base/folders.h"

namespace nightbench {
namespace {

// Linux refuses O_CREAT on another user's file in /tmp, so a file that exists is opened without it.
Descriptor open_for_everyone(const Path& path) {
  if (Descriptor there(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC)); there) return there;
  make_folders(path.parent_path());
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file && errno != EEXIST) throw errno_error("make the lock", path.native());
  if (!file) return open_file(path, O_RDWR | O_NOFOLLOW);
  ::fchmod(file.get(), 0666);
  return file;
}

bool try_flock(const Descriptor& file, int kind) {
  if (::flock(file.get(), kind | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) throw errno_error("lock", "the device");
  return false;
}

}  // namespace

std::optional<DeviceLock> DeviceLock::acquire(const std::string& device, bool sharing, const Wakeup& cancel,
                                              const Notice& notice) {
  const Path folder = environment_variable("NIGHTBENCH_LOCK_DIR").value_or("/tmp");
  DeviceLock lock;
  lock.turnstile_ = open_for_everyone(folder / fmt::format("nightbench-{}.turn", device));
  lock.device_ = open_for_everyone(folder / fmt::format("nightbench-{}.lock", device));

  const Seconds start = steady_now();
  bool told = false;
  const auto wait_for = [&](const Descriptor& file, int kind) {
    while (!try_flock(file, kind)) {
      const Seconds waited = steady_now() - start;
      if (waited > 10 && !std::exchange(told, true))
        notice(fmt::format("waiting for the {}, which another job on this machine is using", device));
      // Another slot that is only passing the turnstile is through in microseconds.
      if (waited < 0.002) {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
        continue;
      }
      // Ever more rarely, so as not to disturb the job that is being measured.
      if (cancel.wait(std::min(0.002 + waited / 20, 0.25))) return false;
    }
    return true;
  };
  // Without the turnstile, an agent that has just let go would always be first to take the device again.
  if (!wait_for(lock.turnstile_, LOCK_EX)) return std::nullopt;
  if (!wait_for(lock.device_, sharing ? LOCK_SH : LOCK_EX)) return std::nullopt;
  if (sharing) {
    lock.joined_another_ = !try_flock(lock.device_, LOCK_EX);
    try_flock(lock.device_, LOCK_SH);
  }
  const Descriptor host_turnstile = open_for_everyone(folder / "nightbench-host.turn");
  lock.host_ = open_for_everyone(folder / "nightbench-host.lock");
  if (!wait_for(host_turnstile, LOCK_EX) ||
      !wait_for(lock.host_, device == "cpu" && !sharing ? LOCK_EX : LOCK_SH))
    return std::nullopt;
  lock.token_ = random_hex(16);
  write_all(lock.turnstile_, lock.token_, folder);
  ::flock(host_turnstile.get(), LOCK_UN);
  ::flock(lock.turnstile_.get(), LOCK_UN);
  return lock;
}

bool DeviceLock::was_shared() const {
  std::string last(token_.size(), '\0');
  return joined_another_ || ::pread(turnstile_.get(), last.data(), last.size(), 0) < 0 || last != token_;
}

}  // namespace nightbench
