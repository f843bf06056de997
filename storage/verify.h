#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/sqlite.h"

namespace nightbench {

// What `nightbench verify` found. Records (stored results) form a hash chain, whose last link is its head.
struct ChainCheck {
  static constexpr size_t kMostFaultsKept = 50;

  size_t results = 0;
  size_t retracted = 0;  // of those
  size_t purged = 0;     // beside those
  std::string head;      // worked out from the records' bytes, whatever the database says it is
  std::optional<size_t> expected_after;  // how many results the chain had when `expected` was its head
  std::vector<std::string> faults;
  size_t fault_count = 0;
};

// Checks one snapshot: each record against its hash, the hashes against the chain, the rows behind the views
// against the records, and imported files against their hashes. `expected` is a published head, or empty.
ChainCheck check_chain(Sqlite& database, const std::string& expected);

}  // namespace nightbench
