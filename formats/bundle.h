#pragma once

// A snapshot of a query and its results, as JSON Lines with a manifest first. See docs/audits.md.

#include <string>
#include <vector>

#include "base/lazy_list.h"
#include "core/result.h"
#include "formats/pasted.h"

namespace nightbench {

inline constexpr int kBundleVersion = 2;

struct Bundle {
  std::string filter;
  std::vector<std::string> metrics;  // the metrics that the table was asked for; empty means all
  LazyList<std::string> table;       // the rows of the query's summary table, each as canonical JSON
  LazyList<std::string> sweeps;      // likewise
  LazyList<StoredResult> results;

  std::string sha256;               // of the manifest line; this is the hash to cite
  std::vector<std::string> faults;  // each way in which the contents differ from the manifest
  int version = kBundleVersion;
};

// Returns the bundle's lines and sets its `sha256`. The same results give the same bytes.
LazyList<std::string> write_bundle(Bundle& bundle);

bool is_bundle(const Json& first_line);
// Throws an input error if this is no bundle, or one of a newer version. Damage is listed in `faults`.
Bundle read_bundle(const std::vector<Document>& lines, const std::string& file);
// Like read_bundle(), a line at a time. Returns nothing unless each is a bundle's, and is spelt as it was
// written.
std::optional<Bundle> read_bundle_as_written(const LazyList<std::string>& pieces, const std::string& file);

// Throws an input error if the bundle has a fault, or no result.
LazyList<StoredResult> results_to_import(const Bundle& bundle, const std::string& file);

}  // namespace nightbench
