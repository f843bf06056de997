#pragma once

// Whether the results from one set of weights can be trusted. See docs/audits.md.

#include <string>
#include <vector>

#include "storage/results.h"

namespace nightbench {

enum class AuditVerdict { reproducible, not_reproducible, not_enough_evidence };
constexpr auto names_of(AuditVerdict /*unused*/) {
  return spellings("reproducible", "not reproducible", "not enough evidence");
}

// A `failure` makes the verdict "not reproducible". A `disagreement` is also a difference between outputs,
// but only rules out the verdict "reproducible".
enum class Severity { failure, disagreement, warning, note };
constexpr auto names_of(Severity /*unused*/) {
  return spellings("failure", "disagreement", "warning", "note");
}

enum class FindingKind {
  fingerprints_differ,
  tokens_differ,
  precisions_differ,
  wrong_output,
  timings_differ,
  name_has_several_hashes,
  several_configs,
  unknown_commit,
  dirty_commit,
  no_output_check,
  quantization_drift,
};
constexpr auto names_of(FindingKind /*unused*/) {
  return spellings("fingerprints_differ", "tokens_differ", "precisions_differ", "wrong_output",
                   "timings_differ", "name_has_several_hashes", "several_configs", "unknown_commit",
                   "dirty_commit", "no_output_check", "quantization_drift");
}

struct AuditFinding {
  FindingKind kind{};
  Severity severity{};
  std::string message;
  std::vector<ResultId> results;  // the evidence

  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("severity", self.severity);
    field("message", self.message);
    field("results", self.results);
  }
};

struct Audit {
  std::string checkpoint;
  std::vector<ResultRow> results;
  std::vector<AuditFinding> findings;  // the gravest first
  size_t agreeing = 0;                 // results whose output is the same as another's
  AuditVerdict verdict = AuditVerdict::not_enough_evidence;
};

// Returns the full hash of the checkpoint whose hash, or a shard's, starts with `prefix`. Throws an input
// error unless exactly one checkpoint matches.
std::string resolve_checkpoint(Sqlite& database, const std::string& prefix);

Audit audit_checkpoint(Sqlite& database, const std::string& sha256);

}  // namespace nightbench
