#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/value.h"

namespace nightbench {

// Which model and which engine a point gets, where the sweep leaves that to follow from the other.

// `model` written as a mapping. The keys are engines, servers and "default".
using ModelsByEngine = std::map<std::string, std::string>;

std::vector<std::string> model_mapping_keys();

// Until a point's engine is known, its `model` holds the mapping as a list of keys and models in turn.
Value as_model_value(const ModelsByEngine& models);
// Empty if the point's `model` is no mapping.
ModelsByEngine models_by_engine(const Params& written);

// Replaces a mapping by the model for the point's engine, or removes it if it has none. Then, if the point
// names a GGUF and no engine, it gets the first engine that loads one.
void choose_model_and_engine(Params& written);

}  // namespace nightbench
