#pragma once

// A coarse index for filters. Results are grouped in blocks by position. A full block is sealed: the values
// in its results are listed, so that a filter reads only the blocks that can match. An SQL index on each
// field would do the same, but would cost a random write for each field of each result.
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
inline constexpr std::string_view kMetricField = "metrics.";  // the value is the result's median

inline constexpr std::string_view kTagField = "tag";  // whatever the bounds: the result has a label

// Block b has the positions from b * kBlockSize, up to the next block's.
inline constexpr int64_t kBlockSize = 256;

// Seals every full block that is not sealed yet. Call it in a transaction.
void seal_blocks(Sqlite& database);
// Returns the first position after the sealed blocks.
int64_t first_unsealed(Sqlite& database);

// Returns, in order, the sealed blocks that may have a result within the bounds; nothing if all may.
std::optional<std::vector<int64_t>> blocks_within(Sqlite& database, const Bounds& bounds);

// The parameters and metrics that results have, each with one value for each type that it has had.
using StoredFields = std::multimap<std::string, Value>;
StoredFields stored_fields(Sqlite& database);

// Finds the first sealed block whose list lacks one of its results' values, so that filters would miss it.
std::optional<int64_t> find_mislisted_block(Sqlite& database);

}  // namespace nightbench
