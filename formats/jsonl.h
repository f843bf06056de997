#pragma once

// nightbench's own JSON Lines format: each line has a record (see core/result.h), its hash and its log.

#include <string>

#include "base/json.h"
#include "core/result.h"

namespace nightbench {

// Returns one line, with its line break. The record's bytes are copied exactly.
std::string jsonl_line(const StoredResult& stored);

// Returns nothing unless the text is one JSON value and a line break.
std::optional<Json> json_line_in(std::string_view text);

bool is_jsonl_line(const Json& line);
// Throws an input error if the record does not match its hash, or has contents that no run could produce.
void check_stored(const StoredResult& stored);
// Throws as check_stored() does.
StoredResult read_jsonl_line(const Json& line);

}  // namespace nightbench
