#pragma once

// What users say of results after the fact, and what one database hands to another. See docs/tidying.md.

#include <optional>
#include <string>
#include <vector>

#include "core/result.h"

namespace nightbench {

inline constexpr size_t kMaxRemarkBytes = 2000;

NIGHTBENCH_ENUM(LabelKind, tag, note)

struct Label {
  LabelKind kind{};
  std::string text;
  std::vector<ResultId> results;
  NIGHTBENCH_FIELDS(kind, text, results)
};

NIGHTBENCH_ENUM(WithdrawalKind, retract, reinstate, purge)

// Its canonical JSON is a link in the hash chain, like a result's record.
struct Withdrawal {
  WithdrawalKind kind{};
  std::string at;
  std::string why;
  std::vector<ResultId> results;
  std::vector<std::string> sources{};  // of a purge: the hashes of the imported files that it erased
  NIGHTBENCH_FIELDS(kind, at, why, results, sources)
};

// A row of the `imports` view, without its content.
struct ImportEntry {
  std::string file;
  std::string format;
  SweepId sweep;
  int64_t results = 0;
  std::string imported_at;
  NIGHTBENCH_FIELDS(file, format, sweep, results, imported_at)
};

// A piece of another database. Merging it twice changes nothing.
struct MergePart {
  std::vector<StoredResult> results{};
  std::vector<Withdrawal> withdrawals{};
  std::vector<Label> labels{};
  std::optional<ImportEntry> source{};
  std::string bytes{};  // of `source`
  NIGHTBENCH_FIELDS(results, withdrawals, labels, source)
};

}  // namespace nightbench
