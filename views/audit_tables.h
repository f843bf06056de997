#pragma once

// Presents an audit (analysis/audit.h), for `nightbench audit` and the dashboard.

#include "analysis/audit.h"
#include "formats/table.h"

namespace nightbench {

// Counts results in a row per hardware class, device, precision and commit.
Table audit_listing(const Audit& audit);
// Returns the results in the order of that listing.
Rows listed_results(const Audit& audit);
// A row for each of them.
Table audited_results(const Rows& results);
// Writes the whole audit as one row of JSON or CSV.
void write_audit_for_programs(const Audit& audit, TableFormat format, const TextSink& sink);
// Says how many results have the same output as another, and by which kToleranceVersion (core/fingerprint.h).
std::string agreement_text(const Audit& audit);

}  // namespace nightbench
