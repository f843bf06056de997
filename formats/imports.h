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
  std::optional<std::string> unit;  // the unit of times for which the file gives none
  // A job's output is of one run that must have ended well. So a damaged row is an error, and rows with the
  // same settings are not numbered to keep them apart.
  bool is_job_output = false;
};

struct ImportedFile {
  std::string format;
  std::vector<StoredResult> results;  // at least one
  std::vector<std::string> notes;     // what was repaired or assumed
};

// The same measurements and settings give the same ids, however the file was saved and whatever it is called.
// With no settings, the bytes are a job's output. Throws an input error that names the file.
ImportedFile read_import(std::string_view bytes, const std::string& file,
                         const ImportSettings& settings = {{}, {}, true});

// Whether the text has a key or heading typical of a benchmark tool's output, even if it cannot be parsed.
bool looks_like_results(std::string_view text);

// Whether the text has nightbench's own hashed results.
bool has_own_records(std::string_view text);
// Returns the file with its secrets masked. A file of nightbench's own hashed results is left unchanged.
std::string import_without_secrets(std::string bytes, const std::string& file);

}  // namespace nightbench
