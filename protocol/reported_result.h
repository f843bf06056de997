#pragma once

#include "core/result.h"

namespace nightbench {

// Does what from_record() does, in less time for a record as an agent writes it.
Result reported_result(std::string_view record);

}  // namespace nightbench
