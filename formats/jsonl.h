#pragma once

// Our own lines: a record with its hash and its log.

#include <string>

#include "base/json.h"
#include "core/result.h"

namespace nightbench {

// With its line break, and the record's exact bytes.
std::string jsonl_line(const StoredResult& stored);

bool is_jsonl_line(const Json& line);
// Throws an input error if the record is not the one that was hashed, or one that could not have been made.
StoredResult read_jsonl_line(const Json& line);

}  // namespace nightbench
