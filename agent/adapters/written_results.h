#pragma once

#include <string>
#include <string_view>

#include "core/result.h"
#include "formats/imports.h"

namespace nightbench {

// Adds what a command wrote in another tool's format to its result. Where the file has several rows with one
// metric, each gets what tells its row apart in front of its name. Throws an input error, and then adds
// nothing.
void apply_written_results(const ImportedFile& written, const std::string& name, Result& result);

// The same for text that may be in a format that can be imported. Returns false, with nothing added, if it is
// in none. Throws if it seems to be in one, and cannot be read.
bool try_written_results(std::string_view text, const std::string& name, Result& result);

}  // namespace nightbench
