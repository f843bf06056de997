#pragma once

// What the operating system allots to this process. On Linux, `root` lets tests supply /proc and /sys.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace nightbench {

// Physical cores (on Apple, performance cores), within the affinity mask and any cgroup quota.
int allotted_cores(const Path& root = "/");
// Bytes of RAM, or the cgroup's limit if that is lower.
int64_t allotted_memory(const Path& root = "/");
// Bytes that can be allocated now without swapping or meeting a limit.
int64_t available_memory(const Path& root = "/");

// This process's peak resident bytes since the last call, or since it started. Nothing where the system
// cannot start the count again.
std::optional<int64_t> take_peak_resident();

std::string host_name();

// The value in the first line of the form "key: value", "key=value" or "key value", where a value after a
// bare space must be a number: "model name: x" does not have the key "model".
std::optional<std::string> keyed_line(std::string_view text, std::string_view key);

}  // namespace nightbench
