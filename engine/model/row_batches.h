#pragma once

// Reading a matrix for a GPU's back end, which has no pool of threads of its own.

#include <functional>

#include "engine/model/settings.h"
#include "engine/model/weight_files.h"

namespace nightbench {

// How many rows to read at once, so that the weights never count twice towards the peak memory.
inline size_t rows_a_batch(const Weight& weight) { return (size_t{8} << 20) / weight.columns + 1; }

// Calls `take` with each of the rows [first, first + count) in its type_in_memory(), on `settings.threads`
// threads. Then releases the checkpoint's pages.
void read_rows(const Model& model, const WeightFiles& files, const Settings& settings, WeightId id,
               size_t first, size_t count,
               const std::function<void(size_t row, std::span<const std::byte> bytes)>& take);

}  // namespace nightbench
