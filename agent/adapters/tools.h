#pragma once

#include <string>

#include "base/value.h"

namespace nightbench {

// The programs that run third-party engines.
struct Tools {
  std::string python = "python3";
  std::string llama_bench = "llama-bench";

  // Reads NIGHTBENCH_PYTHON and NIGHTBENCH_LLAMA_BENCH, and keeps the default for one that is unset.
  static Tools from_environment();
  // A path is made absolute, since jobs run in other folders; a bare name is left for the PATH.
  static std::string program(const std::string& name);
};

// Replaces each {name} with that parameter's value. Substituted text is not scanned for more placeholders.
std::string fill_placeholders(std::string_view argument, const Params& params);

// The variables that the point's env.NAME parameters set.
std::map<std::string, std::string> environment_for(const Params& params);

// A line for a shell, with quotes only where they are needed.
std::string command_line(const std::map<std::string, std::string>& variables,
                         const std::vector<std::string>& words);

}  // namespace nightbench
