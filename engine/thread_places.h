#pragma once

#include <cstddef>
#include <vector>

namespace nightbench {

// Where a CPU back end's threads are. It is empty if the system does not tell.
struct ThreadPlaces {
  std::vector<int> cpus;  // [thread]
  size_t most_on_a_core = 0;
};

}  // namespace nightbench
