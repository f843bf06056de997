#pragma once

#include "core/result.h"

namespace nightbench {

// What analysis needs of a record (a stored Result: see core/result.h) beyond its columns and medians. It is
// small enough to read with every row.
struct Traits {
  bool has_setup = false;  // whether the record has a JobSetup; imports and older records have none
  std::optional<std::string> folder;      // where the user's own code ran: see JobSetup::folder
  std::optional<std::string> repository;  // of that code, identified by its first commit
  // Everything that can differ between results of one series and commit, such as "library torch" or "variable
  // OMP_NUM_THREADS". See docs/results.md#pooling.
  std::map<std::string, std::string> environment;
  std::set<std::string> reported;  // parameters that a command reported and the sweep did not set
  std::vector<std::map<std::string, double>> discarded;  // each discarded run's medians, if it ended ok
  std::map<std::string, Better> better;                  // by metric, where the engine declared a direction
  std::optional<std::string> quantization{};
  std::optional<std::string> model_mapping{};  // equal for the results whose `model` came from one mapping
  std::optional<QualityScore> quality{};
  bool confirms = false;  // see JobPurpose

  NIGHTBENCH_FIELDS(has_setup, folder, repository, environment, reported, discarded, better, quantization,
                    model_mapping, quality, confirms)
};

// Traits are stored, and `nightbench verify` checks them against records, so a change here needs a migration.
Traits traits_of(const Result& result);

}  // namespace nightbench
