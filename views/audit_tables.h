#pragma once

// An audit, as `audit` and the dashboard give it.

#include "analysis/audit.h"
#include "formats/table.h"

namespace nightbench {

// A row for each hardware class, device, precision and commit; or for `each` result.
Table audit_listing(const Audit& audit, bool each);
// One row.
Table audit_for_programs(const Audit& audit);
// What the verdict rests on.
std::string agreement_text(const Audit& audit);

}  // namespace nightbench
