#include "machine/probe.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#ifdef __APPLE__
#include <sys/sysctl.h>
#include <uuid/uuid.h>
#endif

#include "base/digest.h"
#include "machine/host.h"

namespace nightbench {
namespace {

#ifdef __APPLE__

std::optional<std::string> sysctl_text(const char* name) {
  std::array<char, 256> text{};
  size_t size = text.size() - 1;
  return ::sysctlbyname(name, text.data(), &size, nullptr, 0) == 0 ? std::optional<std::string>(text.data())
                                                                   : std::nullopt;
}

void probe_system(const Path& /*root*/, Hardware& hardware) {
  hardware.os = "macos";
  hardware.os_version = sysctl_text("kern.osproductversion");
  hardware.cpu = sysctl_text("machdep.cpu.brand_string").value_or(hardware.arch);
}

std::string host_identity(const Path& /*root*/) {
  uuid_t id{};
  const timespec patience{5, 0};
  if (::gethostuuid(id, &patience) != 0) throw errno_error("read", "this Mac's UUID");
  return to_hex({reinterpret_cast<const char*>(id), sizeof id});
}

#else

void probe_system(const Path& root, Hardware& hardware) {
  hardware.os = "linux";
  hardware.os_version = keyed_line(try_read_file(root / "etc/os-release").value_or(""), "PRETTY_NAME");
  if (hardware.os_version) std::erase(*hardware.os_version, '"');
  const std::string cpus = try_read_file(root / "proc/cpuinfo").value_or("");
  const auto entry = [&](std::string_view key) {
    return std::string(trim(keyed_line(cpus, key).value_or("")));
  };
  hardware.cpu = entry("model name");
  if (!entry("CPU part").empty()) {
    // Arm CPUs have no model name, only the numbers of their maker and design.
    hardware.cpu = fmt::format("Arm {} {}", entry("CPU implementer"), entry("CPU part"));
  } else if (hardware.cpu.find_first_of("0123456789") == std::string::npos && !entry("cpu family").empty()) {
    // Hypervisors give several generations one name, such as "AMD EPYC", and those must not be pooled.
    hardware.cpu += fmt::format(" (family {}, model {})", entry("cpu family"), entry("model"));
  }
  if (hardware.cpu.empty()) hardware.cpu = hardware.arch;
}

std::string host_identity(const Path& root) {
  // Containers often have no machine id, so the first agent there leaves one for the others.
  const Path made = root / "var/tmp/nightbench-machine-id";
  for (const Path& file : {root / "etc/machine-id", root / "var/lib/dbus/machine-id", made}) {
    if (std::string id(trim(try_read_file(file).value_or(""))); is_hex(id, 32)) return id;
  }
  make_folders(made.parent_path());
  write_file_durably(made, random_hex(32));
  return read_file(made, 32);
}

#endif

}  // namespace

Hardware probe_cpu(const Path& root) {
  utsname system{};
  if (::uname(&system) != 0) throw errno_error("read", "the system's name");
  Hardware hardware;
  hardware.arch = system.machine;
  hardware.kernel = system.release;
  probe_system(root, hardware);
  hardware.name = hardware.cpu;
  hardware.cores = allotted_cores(root);
  hardware.memory = hardware.host_memory = allotted_memory(root);
  return hardware;
}

// Hashed, because the system's own id is meant to stay private and results get published.
MachineId probe_machine_id(const Path& root) {
  return {short_hash("nightbench machine " + host_identity(root))};
}

HostMarks probe_host_marks(const Path& root) {
  HostMarks marks{host_name()};
  std::error_code none;
  for (std::filesystem::directory_iterator card(root / "sys/class/net", none), end; card != end;
       card.increment(none)) {
    const auto attribute = [&](const char* name) {
      return std::string(trim(try_read_file(card->path() / name).value_or("")));
    };
    // The address of a bridge, or of a container's link, is made up anew at each start.
    if (std::error_code absent;
        std::filesystem::exists(card->path() / "device", absent) && attribute("addr_assign_type") == "0")
      marks.hardware.insert(short_hash("nightbench card " + attribute("address")));
  }
  return marks;
}

}  // namespace nightbench
