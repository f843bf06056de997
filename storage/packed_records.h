#pragma once

// How a record's bytes are kept in `result_records.record`. Each list of samples is replaced by a reference
// to the same values in `sample_rows`, and the rest is compressed. The fingerprint follows the compressed
// frame, as 32-bit floats. A column that does not start like a Zstandard frame holds the record itself, as it
// does for a result from before version 8.

#include <string>

#include "core/result.h"
#include "storage/sqlite.h"

namespace nightbench {

// `result` is what the record says, and its metrics must be stored with insert_samples().
std::string packed_record(std::string_view record, const Result& result);

// Returns the record of the result at this position, byte for byte. It is empty if the record is missing, or
// too damaged to unpack. Any other damage, to the record or to a sample, changes its hash.
std::string stored_record(Sqlite& database, int64_t position);

}  // namespace nightbench
