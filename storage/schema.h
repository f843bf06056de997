#pragma once

#include <span>
#include <string_view>

#include "storage/sqlite.h"

namespace nightbench {

// Step n takes a database from version n to n + 1. A released step never changes, and no step may rewrite a
// stored record (a result's JSON), whose bytes are hashed.
std::span<const std::string_view> schema_steps();

// Throws, having changed nothing, for another program's database or one that is newer than `steps`.
size_t schema_version(Sqlite& database, std::span<const std::string_view> steps = schema_steps());

// Runs the steps that the database lacks, all or none.
void migrate(Sqlite& database, std::span<const std::string_view> steps = schema_steps());

}  // namespace nightbench
