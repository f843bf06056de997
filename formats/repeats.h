#pragma once

#include <vector>

#include "formats/measurement.h"

namespace nightbench {

// Results of one file that have the same settings are pooled as trials. That is right only for whole records
// with no text between them, as when a tool appends each run to its file. This gives all others the parameter
// `section` or `occurrence`, where nothing else tells them apart.
void keep_apart(std::vector<Measurement>& measurements, Notes& notes);

}  // namespace nightbench
