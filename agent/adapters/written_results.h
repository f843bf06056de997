#pragma once

#include <string>
#include <string_view>

#include "core/result.h"
#include "formats/imports.h"

namespace nightbench {

// Adds to `result` the metrics that a command wrote in another tool's format. If several rows have the same
// metric, its name is prefixed with the parameters that tell those rows apart. On bad input, throws an input
// error and leaves `result` unchanged.
void apply_written_results(const ImportedFile& written, const std::string& name, Result& result);

// Like apply_written_results, for text of unknown format. Returns false, and adds nothing, if the text is in
// no importable format. Throws if it looks like one but cannot be read.
bool try_written_results(std::string_view text, const std::string& name, Result& result);

}  // namespace nightbench
