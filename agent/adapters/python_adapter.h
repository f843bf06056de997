#pragma once

#include <memory>
#include <string>

#include "agent/adapters/adapter.h"

namespace nightbench {

using PythonRecipe = std::vector<std::string> (*)(const Params& params,
                                                  const std::string& model_path);  // see Adapter::recipe

// The adapter of an engine that is a Python framework. `script` is its file in nightbench-engine-python.
std::unique_ptr<Adapter> python_adapter(std::string script, PythonRecipe recipe);

}  // namespace nightbench
