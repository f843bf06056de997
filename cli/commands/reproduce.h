#pragma once

// What `nightbench reproduce` and `nightbench audit --rerun` share.

#include "cli/command.h"
#include "workflows/reproduce.h"

namespace nightbench {

std::vector<Option> reproduce_options();

struct Reproduced {
  SweepId sweep;
  ReproductionReport report;

  bool failed() const {
    return report.trials == 0 || report.error || report.output == OutputMatch::different;
  }
};

// Runs the original's job again, and waits for it. Returns nothing if the user interrupts.
std::optional<Reproduced> reproduce_result(const Arguments& arguments, const Result& original,
                                           const std::optional<Path>& checkpoint);

// Returns the outcome as lines of text for the user.
std::vector<std::string> reproduction_lines(const Result& original, const Reproduced& reproduced,
                                            double margin);

}  // namespace nightbench
