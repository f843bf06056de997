#pragma once

#include <vector>

#include "core/job.h"
#include "storage/database.h"

namespace nightbench {

// Copies the submission's commits and shipped files from the cache, which anyone may empty, to the database's
// state folder, and points the submission there. Older copies are evicted unless an unfinished sweep needs
// them. The new copies are kept while the returned descriptors are open, or once the sweep is stored.
std::vector<Descriptor> keep_payloads(const DatabasePath& database, Submission& submission);

}  // namespace nightbench
