#pragma once

// From a file's bytes to results. See docs/imports.md.

#include <optional>
#include <string>
#include <vector>

#include "core/result.h"

namespace nightbench {

inline constexpr size_t kMaxImportBytes = size_t{256} << 20;

struct ImportSettings {
  std::vector<std::string> sets;    // KEY=VALUE
  std::optional<std::string> unit;  // of times that name none
};

struct ImportedFile {
  std::string format;
  std::vector<StoredResult> results;  // at least one
  std::vector<std::string> notes;     // what was repaired or assumed
};

// The same measurements and settings give the same ids, however the file was saved and whatever it is called.
// Throws an input error that names the file.
ImportedFile read_import(std::string_view bytes, const std::string& file,
                         const ImportSettings& settings = {});

// Whether it has what only results in one of the formats have, even if it cannot be read.
bool looks_like_results(std::string_view text);

// The same bytes, unless they have a secret to mask.
std::string import_without_secrets(std::string bytes, const std::string& file);

}  // namespace nightbench
