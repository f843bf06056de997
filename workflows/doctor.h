#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/names.h"

namespace nightbench {

enum class Health {
  ok,
  absent,   // a metric will be missing, but none will be wrong
  warning,  // measurements may be spoilt
  broken,
};
constexpr auto names_of(Health /*unused*/) { return spellings("ok", "absent", "warning", "broken"); }

struct Finding {
  std::string check;
  Health health = Health::ok;
  std::string detail;
  std::string remedy{};
};

// Reports what this machine can and cannot measure, and what would spoil its measurements. It takes a second
// to sample the load.
std::vector<Finding> examine_machine(const Path& cache, const Path& database);

}  // namespace nightbench
