#pragma once

// Results lie in blocks, by their position. Once a block is full it is sealed: the values that its results
// have are listed, so that a filter need read only the blocks that have what it asks for. An index on each
// field would do as much, but would cost every result a write at a random place for each.
//
// Results past the last sealed block are always read, so no answer depends on how far sealing has come.
//
// A field is a column of result_rows, or a name with one of the prefixes below.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/expressions/bounds.h"
#include "storage/sqlite.h"

namespace nightbench {

inline constexpr std::string_view kParameterField = "params.";
inline constexpr std::string_view kHardwareField = "hardware.";
inline constexpr std::string_view kMetricField = "metrics.";  // a result's one number for it

// Block b has the positions from b * kBlockSize, up to the next block's.
inline constexpr int64_t kBlockSize = 256;

// Seals every full block that is not sealed yet. Call it in a transaction.
void seal_blocks(Sqlite& database);
// The first position that no sealed block has.
int64_t first_unsealed(Sqlite& database);

// In rising order, the sealed blocks that may have a result within the bounds. Nothing if any may.
std::optional<std::vector<int64_t>> blocks_within(Sqlite& database, const Bounds& bounds);

// The parameters and metrics that results have, each with one value for each type that it has had.
using StoredFields = std::multimap<std::string, Value>;
StoredFields stored_fields(Sqlite& database);

// The first sealed block whose list lacks something that its results have, which would hide them.
std::optional<int64_t> find_mislisted_block(Sqlite& database);

}  // namespace nightbench
