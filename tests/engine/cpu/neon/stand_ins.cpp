// What the build without libraries lacks. Highway's own would choose among instruction sets, and there is
// one.

#include <hwy/targets.h>

#include "base/build_info.h"

int64_t hwy::SupportedTargets() { return HWY_STATIC_TARGET; }
void hwy::SetSupportedTargetsForTest(int64_t /*targets*/) {}

namespace nightbench::build_info {
const char* const version = "";
const char* const commit = "";
const bool dirty = true;
const char* const compiler = "";
const char* const flags = "";
}  // namespace nightbench::build_info
