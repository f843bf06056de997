#pragma once

// Reads a file that may be too large for memory. nightbench's own files are read a line at a time if they are
// as it wrote them. Any other is handed whole to formats/imports.h.

#include "base/lazy_list.h"
#include "formats/imports.h"

namespace nightbench {

// Like ImportedFile.
struct ParsedImport {
  std::string format;
  LazyList<StoredResult> results;
  std::vector<std::string> notes;
};

// Like read_import(), of a file in pieces (base/spill.h).
ParsedImport parse_import(const LazyList<std::string>& pieces, const std::string& file,
                          const ImportSettings& settings);

// Like import_without_secrets(). Returns nothing if the file stays as it is.
std::optional<LazyList<std::string>> masked_import(const LazyList<std::string>& pieces,
                                                   const std::string& file);

}  // namespace nightbench
