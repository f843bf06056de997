#pragma once

// What macOS tells of an Apple chip only through IOKit and IOReport. Both are loaded at run time, so building
// needs no framework, and tests can name a fake. Elsewhere they are missing, and nothing is read.

#include <optional>
#include <string>

#include "base/shared_library.h"

namespace nightbench {

inline constexpr const char* kIoKitLibrary = "/System/Library/Frameworks/IOKit.framework/IOKit";

// Returns the GPU's number of cores, or nothing for a GPU that is not Apple's own.
std::optional<int> apple_gpu_cores(const std::string& library = kIoKitLibrary);

// The energy of the chip's CPU, GPU and memory, as the chip estimates it. Apple does not document IOReport,
// so anything unexpected gives no reading.
class AppleEnergyMeter {
 public:
  explicit AppleEnergyMeter(const std::string& library = "/usr/lib/libIOReport.dylib");

  // Energy since an arbitrary moment; only differences mean anything.
  std::optional<double> joules() const;

 private:
  using Owned = std::shared_ptr<const void>;

  SharedLibrary library_;
  Owned subscription_;
  Owned channels_;
};

}  // namespace nightbench
