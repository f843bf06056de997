#include "machine/host.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <vector>

#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach.h>
#include <sys/sysctl.h>
#endif

#include "base/error.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "machine/apple_chip.h"
#include "machine/placement.h"

namespace nightbench {
namespace {

int64_t within_address_limit(int64_t bytes) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return bytes;
  return std::min(bytes, static_cast<int64_t>(limit.rlim_cur));
}

#ifdef __APPLE__

int64_t sysctl_number(const char* name) {
  int64_t value = 0;  // little-endian, so a 32-bit answer reads rightly too
  size_t size = sizeof value;
  return ::sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

#else

// 0 for anything that is not a positive number, such as "max" and "-1".
int64_t leading_number(const std::optional<std::string>& text) {
  return text ? std::max<int64_t>(0, std::strtoll(text->c_str(), nullptr, 10)) : 0;
}

// This process's cgroup and its ancestors, in version 2 and in version 1's tree for `controller`.
std::vector<Path> cgroup_folders(const Path& root, const std::string& controller) {
  std::vector<Path> folders;
  for (const std::string& line : split(try_read_file(root / "proc/self/cgroup").value_or(""), '\n')) {
    const auto parts = split(line, ':');
    if (parts.size() != 3) continue;
    if (!parts[1].empty() && std::ranges::count(split(parts[1], ','), controller) == 0) continue;
    Path folder = root / "sys/fs/cgroup" / (parts[1].empty() ? "" : controller);
    folders.push_back(folder);
    for (const Path& name : Path(parts[2]).relative_path()) folders.push_back(folder /= name);
  }
  return folders;
}

int64_t cgroup_memory_limit(const Path& folder) {
  return std::max(leading_number(try_read_file(folder / "memory.max")),
                  leading_number(try_read_file(folder / "memory.limit_in_bytes")));
}

int64_t meminfo_bytes(const Path& root, std::string_view key) {
  const int64_t kibibytes =
      leading_number(keyed_line(try_read_file(root / "proc/meminfo").value_or(""), key));
  if (kibibytes == 0) throw environment_error("cannot read {} from /proc/meminfo", key);
  return kibibytes * 1024;
}

#endif

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  if (::gethostname(name.data(), name.size() - 1) != 0) throw errno_error("read", "the host name");
  return name.data();
}

std::optional<std::string> keyed_line(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at < text.size(); at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    const std::string line(text.substr(at, text.find('\n', at) - at));
    const size_t value = line.find_first_not_of(" \t:=", key.size());
    if (value == key.size() || value == std::string::npos) continue;
    if (line.find_first_of(":=", key.size()) < value ||
        std::isdigit(static_cast<unsigned char>(line[value])) != 0)
      return line.substr(value);
  }
  return std::nullopt;
}

#ifdef __APPLE__

// The footprint is what macOS holds a process to, and takes in its Metal buffers.
std::optional<int64_t> take_peak_resident() {
  const auto reset = SharedLibrary(kSystemLibrary).find<int(pid_t)>("proc_reset_footprint_interval");
  rusage_info_v4 usage{};
  if (::proc_pid_rusage(::getpid(), RUSAGE_INFO_V4, reinterpret_cast<rusage_info_t*>(&usage)) != 0 ||
      reset == nullptr || reset(::getpid()) != 0)
    return std::nullopt;
  return static_cast<int64_t>(std::max(usage.ri_interval_max_phys_footprint, usage.ri_phys_footprint));
}

int allotted_cores(const Path& /*root*/) { return apple_fast_cores(); }

int64_t allotted_memory(const Path& /*root*/) { return sysctl_number("hw.memsize"); }

int64_t available_memory(const Path& root) {
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(mach_host_self(), HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) !=
      KERN_SUCCESS) {
    throw environment_error("cannot read the memory statistics");
  }
  const int64_t held = int64_t{pages.internal_page_count} - pages.purgeable_count + pages.wire_count +
                       pages.compressor_page_count;
  return within_address_limit(allotted_memory(root) - held * ::sysconf(_SC_PAGESIZE));
}

#else

std::optional<int64_t> take_peak_resident() {
  const int64_t kibibytes =
      leading_number(keyed_line(try_read_file("/proc/self/status").value_or(""), "VmHWM"));
  const Descriptor reset(::open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC));
  if (kibibytes == 0 || !reset || ::write(reset.get(), "5", 1) != 1) return std::nullopt;
  return kibibytes * 1024;
}

int allotted_cores(const Path& root) {
  auto count = static_cast<int64_t>(allowed_cores(root).size());
  for (const Path& folder : cgroup_folders(root, "cpu")) {
    int64_t quota = leading_number(try_read_file(folder / "cpu.cfs_quota_us"));
    int64_t period = leading_number(try_read_file(folder / "cpu.cfs_period_us"));
    if (const auto both = try_read_file(folder / "cpu.max")) {
      quota = leading_number(both);
      period = leading_number(split(*both, ' ').back());
    }
    if (quota > 0 && period > 0) count = std::min(count, quota / period);
  }
  return static_cast<int>(std::max<int64_t>(count, 1));
}

int64_t allotted_memory(const Path& root) {
  int64_t bytes = meminfo_bytes(root, "MemTotal");
  for (const Path& folder : cgroup_folders(root, "memory")) {
    if (const int64_t limit = cgroup_memory_limit(folder); limit > 0) bytes = std::min(bytes, limit);
  }
  return bytes;
}

int64_t available_memory(const Path& root) {
  int64_t bytes = meminfo_bytes(root, "MemAvailable");
  for (const Path& folder : cgroup_folders(root, "memory")) {
    const int64_t limit = cgroup_memory_limit(folder);
    if (limit == 0) continue;
    // A cgroup's usage counts the page cache, which gives way; anonymous memory does not.
    const std::string usage = try_read_file(folder / "memory.stat").value_or("");
    const int64_t held =
        std::max(leading_number(keyed_line(usage, "anon")), leading_number(keyed_line(usage, "total_rss")));
    bytes = std::min(bytes, std::max<int64_t>(0, limit - held));
  }
  return within_address_limit(bytes);
}

#endif

}  // namespace nightbench
