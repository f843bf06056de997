#include "machine/processes/process_tree.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach_time.h>
#endif

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "machine/host.h"

namespace nightbench {

#ifdef __APPLE__

namespace {

rusage_info_v4 usage_of(pid_t process) {
  rusage_info_v4 usage{};
  ::proc_pid_rusage(process, RUSAGE_INFO_V4, reinterpret_cast<rusage_info_t*>(&usage));
  return usage;
}

}  // namespace

ProcessTree::ProcessTree(pid_t leader) : processes_(4096) {
  ::proc_listpids(PROC_PGRP_ONLY, static_cast<uint32_t>(leader), processes_.data(),
                  static_cast<int>(processes_.size() * sizeof(pid_t)));
  std::erase(processes_, 0);
}

Seconds ProcessTree::cpu_time() const {
  mach_timebase_info_data_t tick{};
  ::mach_timebase_info(&tick);
  double ticks = 0;
  for (const rusage_info_v4& usage : mapped(processes_, usage_of))
    ticks += static_cast<double>(usage.ri_user_time + usage.ri_system_time + usage.ri_child_user_time +
                                 usage.ri_child_system_time);
  return ticks * tick.numer / tick.denom / 1e9;
}

// The footprint leaves out mapped files, and the resident size what the GPU holds.
std::optional<double> ProcessTree::peak_memory() const {
  double bytes = 0;
  for (const rusage_info_v4& usage : mapped(processes_, usage_of))
    bytes += static_cast<double>(std::max(usage.ri_lifetime_max_phys_footprint, usage.ri_resident_size));
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

void ProcessTree::reset_peak_memory() const {}
std::optional<bool> ProcessTree::listens_on(int /*port*/) const { return std::nullopt; }
unsigned ProcessTree::cuda_processes() const { return 0; }

#else

namespace {

Path process_file(pid_t process, const char* name) { return fmt::format("/proc/{}/{}", process, name); }

// A field of /proc/PID/stat, by its number in proc(5). The second, the name, may have spaces in it.
double stat_field(const std::string& stat, size_t number) {
  const std::vector<std::string> fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  return number - 2 < fields.size() ? std::strtod(fields[number - 2].c_str(), nullptr) : 0;
}

std::set<std::string> open_files_of(pid_t process) {
  std::set<std::string> files;
  std::error_code gone;
  for (std::filesystem::directory_iterator file(process_file(process, "fd"), gone), end; file != end;
       file.increment(gone))
    files.insert(std::filesystem::read_symlink(file->path(), gone));
  return files;
}

}  // namespace

ProcessTree::ProcessTree(pid_t leader) {
  std::multimap<pid_t, pid_t> children;
  pid_t supervisor = 0;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry("/proc", gone), end; entry != end; entry.increment(gone)) {
    const auto process = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (process <= 0) continue;
    const auto parent =
        static_cast<pid_t>(stat_field(try_read_file(process_file(process, "stat")).value_or(""), 4));
    children.emplace(parent, process);
    if (process == leader) supervisor = parent;
  }
  // The supervisor adopts a process whose own parent has exited.
  for (std::vector<pid_t> parents(supervisor > 1 ? 1 : 0, supervisor); !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child)
      parents.push_back(processes_.emplace_back(child->second));
    children.erase(first, last);
  }
}

Seconds ProcessTree::cpu_time() const {
  double ticks = 0;
  for (const pid_t process : processes_) {
    const std::string stat = try_read_file(process_file(process, "stat")).value_or("");
    // In user and kernel mode, for it and for the children that it has waited for.
    for (size_t field = 14; field <= 17; ++field) ticks += stat_field(stat, field);
  }
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

std::optional<double> ProcessTree::peak_memory() const {
  double bytes = 0;
  for (const pid_t process : processes_) {
    const auto kibibytes = keyed_line(try_read_file(process_file(process, "status")).value_or(""), "VmHWM");
    bytes += 1024 * std::strtod(kibibytes.value_or("").c_str(), nullptr);
  }
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

void ProcessTree::reset_peak_memory() const {
  for (const pid_t process : processes_) std::ofstream(process_file(process, "clear_refs")) << "5";
}

std::optional<bool> ProcessTree::listens_on(int port) const {
  std::set<std::string> sockets;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    // A line has the local address second, the state fourth and the inode tenth. State 0A is listening.
    std::ifstream lines(table);
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::array<std::string, 10> fields;
      for (std::string& field : fields) words >> field;
      if (fields[3] == "0A" && fields[1].ends_with(fmt::format(":{:04X}", port)))
        sockets.insert("socket:[" + fields[9] + "]");
    }
  }
  if (sockets.empty()) return std::nullopt;
  return std::ranges::any_of(processes_, [&](pid_t process) {
    return std::ranges::any_of(open_files_of(process),
                               [&](const std::string& file) { return sockets.contains(file); });
  });
}

unsigned ProcessTree::cuda_processes() const {
  return static_cast<unsigned>(std::ranges::count_if(processes_, [](pid_t process) {
    const std::set<std::string> files = open_files_of(process);
    return files.contains("/dev/nvidia-uvm") || files.contains("/dev/dxg");  // the second is under WSL
  }));
}

#endif

int free_port() {
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* general = reinterpret_cast<sockaddr*>(&address);
  if (!socket || ::bind(socket.get(), general, size) != 0 || ::getsockname(socket.get(), general, &size) != 0)
    throw errno_error("find", "a free port");
  return ntohs(address.sin_port);
}

}  // namespace nightbench
