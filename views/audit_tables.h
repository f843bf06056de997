#pragma once

// Presents an audit (analysis/audit.h), for `nightbench audit` and the dashboard.

#include "analysis/audit.h"
#include "formats/table.h"

namespace nightbench {

// Counts results in a row per hardware class, device, precision and commit. With `each`, a row per result.
Table audit_listing(const Audit& audit, bool each);
// Returns the whole audit as one machine-readable row.
Table audit_for_programs(const Audit& audit);
// Says how many results have the same output as another, and by which kToleranceVersion (core/fingerprint.h).
std::string agreement_text(const Audit& audit);

}  // namespace nightbench
