// What the build without libraries lacks. Highway's own would choose among instruction sets, and there is
// one.

#include <hwy/targets.h>

#include <utf8proc.h>
#include <cstdlib>
#include "base/build_info.h"
#include "base/quick_json.h"
#include "tests/engine/cpu/emulated_dots.h"

int64_t hwy::SupportedTargets() { return HWY_STATIC_TARGET; }
void hwy::SetSupportedTargetsForTest(int64_t /*targets*/) {}

// The tests have only ASCII text, and nlohmann/json reads their configs.
utf8proc_ssize_t utf8proc_iterate(const utf8proc_uint8_t* /*text*/, utf8proc_ssize_t /*size*/,
                                  utf8proc_int32_t* /*code*/) {
  std::abort();
}
std::optional<nightbench::Json> nightbench::parse_json_quickly(std::string_view /*text*/) {
  return std::nullopt;
}

nightbench::Multiply nightbench::multiply_with_emulated_vnni() { return nullptr; }

namespace nightbench::build_info {
const char* const version = "";
const char* const commit = "";
const bool dirty = true;
const char* const compiler = "";
const char* const flags = "";
}  // namespace nightbench::build_info
