// For LD_PRELOAD: a disk that takes a while to sync, and then adds a line to the file that SYNC_LOG names.

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int fdatasync(int descriptor) {
  ::poll(nullptr, 0, 300);
  const int outcome = ::fsync(descriptor);
  const char* name = std::getenv("SYNC_LOG");
  const int log = name == nullptr ? -1 : ::open(name, O_WRONLY | O_APPEND | O_CREAT, 0600);
  return ::write(log, "synced\n", 7) == 7 && ::close(log) == 0 ? outcome : -1;
}
