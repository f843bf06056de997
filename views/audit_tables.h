#pragma once

// An audit, as `audit` and the dashboard give it.

#include "analysis/audit.h"
#include "formats/table.h"

namespace nightbench {

// A row for each hardware class, device, precision and commit; or for `each` result.
Table audit_listing(const Audit& audit, bool each);
// Returns the whole audit as one machine-readable row.
Table audit_for_programs(const Audit& audit);
// Says how many results agree in their output, and under which version of the tolerances.
std::string agreement_text(const Audit& audit);

}  // namespace nightbench
