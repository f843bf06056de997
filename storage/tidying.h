#pragma once

// Tags, notes and retractions. Each function throws an input error for a text that does not suit, passes over
// ids that the database lacks, and returns how many results it changed.

#include "core/tidying.h"
#include "storage/sqlite.h"

namespace nightbench {

size_t add_label(Sqlite& database, const Label& label);
size_t remove_label(Sqlite& database, const Label& label);

// Adds it to the chain, unless it is there already. A purge is only recorded: see storage/purge.h.
size_t add_withdrawal(Sqlite& database, const Withdrawal& withdrawal);

// Now, unless another database's clock was ahead. For each result, the latest withdrawal holds.
std::string time_for_withdrawal(Sqlite& database);

// Oldest first.
std::vector<Withdrawal> all_withdrawals(Sqlite& database);
bool was_purged(Sqlite& database, const Result& result);  // or another import of its measurement
bool has_tags(Sqlite& database);

// For a writer that only tidies. Its cache is sized for storing results, and would fill with pages read once.
void shrink_cache(Sqlite& database);

}  // namespace nightbench
