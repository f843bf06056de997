#pragma once

// Whether the results from one set of weights can be trusted. See docs/audits.md.

#include <string>
#include <vector>

#include "analysis/pooling.h"

namespace nightbench {

enum class AuditVerdict { reproducible, not_reproducible, not_enough_evidence };
constexpr auto names_of(AuditVerdict /*unused*/) {
  return spellings("reproducible", "not reproducible", "not enough evidence");
}

// A `failure` makes the verdict "not reproducible". A `disagreement` is also a difference between outputs,
// but only rules out the verdict "reproducible".
NIGHTBENCH_ENUM(Severity, failure, disagreement, warning, note)

NIGHTBENCH_ENUM(FindingKind, fingerprints_differ, tokens_differ, precisions_differ, wrong_output,
                timings_differ, name_has_several_hashes, several_configs, unknown_commit, dirty_commit,
                no_output_check, quantization_drift, same_tensors, retracted)

struct AuditFinding {
  FindingKind kind{};
  Severity severity{};
  std::string message;
  std::vector<ResultId> results;  // the evidence
  NIGHTBENCH_FIELDS(kind, severity, message, results)
};

struct Audit {
  std::string checkpoint;  // its SHA-256
  Rows results;
  std::vector<AuditFinding> findings;  // the gravest first
  size_t agreeing = 0;                 // results whose output is the same as another's
  AuditVerdict verdict = AuditVerdict::not_enough_evidence;
};

// Returns the full hash of the checkpoint whose hash, or a shard's or its tensors', starts with `prefix`.
// Throws an input error unless one checkpoint matches, or all that match hold the same tensors.
std::string resolve_checkpoint(Sqlite& database, const std::string& prefix);

Audit audit_checkpoint(Sqlite& database, const std::string& sha256);

}  // namespace nightbench
