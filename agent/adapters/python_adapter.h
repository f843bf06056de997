#pragma once

#include <memory>
#include <string>

#include "agent/adapters/adapter.h"

namespace nightbench {

// The adapter of an engine that is a Python framework. `script` is its file in nightbench-engine-python.
std::unique_ptr<Adapter> python_adapter(std::string script);

}  // namespace nightbench
