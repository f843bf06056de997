#include "machine/device_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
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

std::optional<DeviceLock> DeviceLock::acquire(const std::set<std::string>& devices, bool sharing,
                                              const Wakeup& cancel, const Notice& notice) {
  const Path folder = environment_variable("NIGHTBENCH_LOCK_DIR").value_or("/tmp");
  DeviceLock lock;
  lock.names_ = devices;
  const Seconds start = steady_now();
  bool told = false;
  const auto wait_for = [&](const Descriptor& file, int kind) {
    while (!try_flock(file, kind)) {
      const Seconds waited = steady_now() - start;
      if (waited > 10 && !std::exchange(told, true))
        notice(fmt::format("waiting for the {}, which another job on this machine is using",
                           join({devices.begin(), devices.end()}, " and ")));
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
  // Every job takes its devices in the order of their names, so that no two wait for each other.
  for (const std::string& name : devices) {
    const Held& held =
        lock.held_.emplace_back(Held{open_for_everyone(folder / fmt::format("nightbench-{}.turn", name)),
                                     open_for_everyone(folder / fmt::format("nightbench-{}.lock", name))});
    // Without the turnstile, an agent that has just let go would always be first to take the device again.
    if (!wait_for(held.turnstile, LOCK_EX) || !wait_for(held.device, sharing ? LOCK_SH : LOCK_EX))
      return std::nullopt;
    if (sharing) {
      lock.joined_another_ = !try_flock(held.device, LOCK_EX) || lock.joined_another_;
      try_flock(held.device, LOCK_SH);
    }
  }
  const Descriptor host_turnstile = open_for_everyone(folder / "nightbench-host.turn");
  lock.host_ = open_for_everyone(folder / "nightbench-host.lock");
  if (!wait_for(host_turnstile, LOCK_EX) ||
      !wait_for(lock.host_, devices.contains("cpu") && !sharing ? LOCK_EX : LOCK_SH))
    return std::nullopt;
  lock.token_ = random_hex(16);
  ::flock(host_turnstile.get(), LOCK_UN);
  for (const Held& held : lock.held_) {
    write_all(held.turnstile, lock.token_, folder);
    ::flock(held.turnstile.get(), LOCK_UN);
  }
  return lock;
}

bool DeviceLock::was_shared() const {
  return joined_another_ || std::ranges::any_of(held_, [&](const Held& held) {
           std::string last(token_.size(), '\0');
           return ::pread(held.turnstile.get(), last.data(), last.size(), 0) < 0 || last != token_;
         });
}

}  // namespace nightbench
