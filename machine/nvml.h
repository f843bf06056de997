#pragma once

// NVIDIA's management library, which comes with the driver. What a GPU cannot tell is absent.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/shared_library.h"
#include "core/hardware.h"

namespace nightbench {

inline constexpr const char* kNvmlLibrary = "libnvidia-ml.so.1";

// A GPU goes by its UUID, since CUDA and NVML number them differently.
class Nvml {
 public:
  explicit Nvml(const std::string& library = kNvmlLibrary);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  // Why there are no readings; empty if there are.
  const std::string& obstacle() const { return obstacle_; }
  // In the order of the PCI bus. One that this process may not open is left out, as CUDA leaves it out.
  std::vector<std::string> uuids() const;
  // `host`, with that GPU as its device.
  std::optional<Hardware> describe(const std::string& uuid, Hardware host) const;
  bool is_partitioned(const std::string& uuid) const;

  GpuCondition condition(const std::string& uuid) const;
  // That hold a CUDA context on it, this one included.
  unsigned processes(const std::string& uuid) const;
  // Since the driver was loaded. The count moves in steps of some tens of milliseconds.
  std::optional<double> joules(const std::string& uuid) const;

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const;
  template <class T, class... Arguments>
  std::optional<T> ask(const char* name, Arguments... arguments) const;
  template <class... Arguments>
  std::optional<std::string> text(const char* name, Arguments... arguments) const;
  // Null, which every function refuses, if there is no such GPU.
  void* handle(const std::string& uuid) const;

  SharedLibrary library_;
  std::string obstacle_;
};

}  // namespace nightbench
