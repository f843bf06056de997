#pragma once

// A result's samples are numbered from 0, metric after metric in the order of their names, and stored 32 to a
// row of `sample_rows`. A metric's row in `metric_rows` has the number of its first sample, and how many it
// has. Each value is a REAL column, so any SQLite reads it exactly.

#include "core/result.h"
#include "storage/sqlite.h"

namespace nightbench {

inline constexpr int kSamplesInRow = 32;

// `position` is the result's. Throws an input error for a sample that is not a number.
void insert_samples(Sqlite& database, int64_t position, const Metrics& metrics);

// Reads `count` samples from the number `first` on, or fewer if one is missing. It leaves the unit empty.
Samples read_samples(Sqlite& database, int64_t position, int64_t first, int64_t count);

}  // namespace nightbench
