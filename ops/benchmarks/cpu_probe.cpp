// For each line that it reads, prints one reading of the CPU's limits as JSON, so that another program can
// take turns with it.
//
//   nightbench-cpu-probe THREADS

#include <cstdio>
#include <iostream>

#include "base/json.h"
#include "core/parameters.h"
#include "engine/cpu/limits.h"

int main(int argc, char** argv) try {
  using namespace nightbench;
  CpuProbe probe(static_cast<size_t>(find_parameter("threads")->read(argc > 1 ? argv[1] : "1").integer()));
  for (std::string line; std::getline(std::cin, line);) {
    const Json reading = {{"operations", Json::array({probe.operations_a_second()})},
                          {"bytes", probe.bytes_a_second()}};
    std::cout << canonical_json(reading) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
