#pragma once

#include "core/result.h"

namespace nightbench {

// Returns why a serving benchmark is invalid, if over 1% of its requests failed. Its figures cover only the
// requests that succeeded, so a server that drops load would look fast.
std::optional<std::string> too_many_failed(double failed, double sent);

// The same check for an `ok` record (a stored Result), since older releases did not make it. The database
// lists a record that fails the check as failed, so a change here needs a migration.
std::optional<std::string> too_many_failed(const Result& result);

}  // namespace nightbench
