#pragma once

// A query, frozen: JSON Lines under a manifest. See docs/audits.md.

#include <string>
#include <vector>

#include "core/result.h"
#include "formats/pasted.h"

namespace nightbench {

inline constexpr int kBundleVersion = 2;

struct Bundle {
  std::string filter;
  std::vector<std::string> metrics;  // that the table was asked for; none is all
  std::vector<Json> table;
  std::vector<Json> sweeps;
  std::vector<StoredResult> results;

  std::string sha256;               // of its first line: the one to cite
  std::vector<std::string> faults;  // where it is not what its manifest says
  int version = kBundleVersion;
};

// The same results give the same bytes. Sets the bundle's hash.
std::string write_bundle(Bundle& bundle);

bool is_bundle(const Json& first_line);
// Throws an input error for what is no bundle, or a newer one. Damage goes to `faults`.
Bundle read_bundle(const std::vector<Document>& lines, const std::string& file);

}  // namespace nightbench
