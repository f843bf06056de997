#pragma once

#include "core/result.h"

namespace nightbench {

// Why a serving run does not count, if it does not. Its figures are of the requests that succeeded, and a
// server that drops its load answers those quickly.
std::optional<std::string> too_many_failed(double failed, double sent);

// The same of a record that says `ok`, as those do that were written before requests were counted. The
// database lists it as failed, so a change here needs a migration.
std::optional<std::string> too_many_failed(const Result& result);

}  // namespace nightbench
