#pragma once

#include "cli/arguments.h"
#include "cli/options.h"
#include "client/sweep_request.h"

namespace nightbench {

inline const Option kSweepWordsOption{"SWEEP", "",
                                      "A YAML file, or models: hf:ORG/NAME, a folder, a GGUF or "
                                      "random:PRESET. Then any KEY=VALUE; batch=1,2,4 is an axis",
                                      Option::Count::one_or_more};
inline const Option kSaveOption{"--save", "FILE", "Write a sweep that was typed to this file too"};

// Reads the sweep that those two options and --set give, as read_sweep() does. A typed sweep is saved once it
// has been checked, and is from then on that file's.
SweepRequest read_sweep_argument(const Arguments& arguments,
                                 const std::function<void(const Submission&)>& if_large = {});

}  // namespace nightbench
