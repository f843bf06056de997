#pragma once

// NVIDIA's management library, which comes with the driver. Readings that a GPU lacks are left empty.

#include <optional>
#include <string>
#include <vector>

#include "base/immovable.h"
#include "base/shared_library.h"
#include "core/hardware.h"

namespace nightbench {

inline constexpr const char* kNvmlLibrary = "libnvidia-ml.so.1";

// GPUs are named by UUID, since CUDA and NVML number them differently.
class Nvml : Immovable {
 public:
  explicit Nvml(const std::string& library = kNvmlLibrary);
  ~Nvml();

  // Why there are no readings; empty if there are.
  const std::string& obstacle() const { return obstacle_; }
  // Lists the GPUs in PCI bus order. As in CUDA, a GPU that this process may not open is left out.
  std::vector<std::string> uuids() const;
  // Returns `host` with that GPU as its device.
  std::optional<Hardware> describe(const std::string& uuid, Hardware host) const;
  bool is_partitioned(const std::string& uuid) const;  // by MIG

  std::optional<GpuLink> link(const std::string& one, const std::string& other) const;
  GpuCondition condition(const std::string& uuid) const;
  // Counts the processes that hold a CUDA context on the GPU, this process included.
  unsigned processes(const std::string& uuid) const;
  std::optional<double> used_memory(const std::string& uuid) const;  // in bytes, by all processes
  // The GPU's energy since the driver was loaded. The counter updates every few tens of milliseconds.
  std::optional<double> joules(const std::string& uuid) const;

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const;
  template <class T, class... Arguments>
  std::optional<T> ask(const char* name, Arguments... arguments) const;
  template <class... Arguments>
  std::optional<std::string> text(const char* name, Arguments... arguments) const;
  // Returns null if there is no such GPU. NVML's functions then fail with an error code.
  void* handle(const std::string& uuid) const;

  SharedLibrary library_;
  std::string obstacle_;
};

}  // namespace nightbench
