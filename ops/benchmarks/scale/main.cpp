// The loads of ops/benchmarks/orchestrator. RECORD is a file with one result's record.
//
//   nightbench-scale round-trips CLIENTS SECONDS
//   nightbench-scale agents TOKEN RECORD AGENTS SLOW_AGENTS SLOW_SECONDS
//   nightbench-scale history DATABASE RECORD RESULTS SECONDS
//   nightbench-scale commits DATABASE RECORD COMMITS POINTS
//   nightbench-scale heartbeats TOKEN RECORD STOP_FILE

#include <cstdio>

#include "base/files.h"
#include "ops/benchmarks/scale/loads.h"

int main(int argc, char** argv) {
  using namespace nightbench;
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    const auto is = [&](const char* name, size_t count) { return words.size() == count && words[0] == name; };
    const auto example = [&] { return from_record(read_file(words[2], size_t{1} << 24)); };
    allow_many_descriptors();
    if (is("round-trips", 3)) {
      fmt::print("{}\n", bare_round_trips(std::stoul(words[1]), std::stod(words[2])));
    } else if (is("agents", 6)) {
      simulate_agents({words[1], example(), std::stoul(words[3]), std::stoul(words[4]), std::stod(words[5])});
    } else if (is("history", 5)) {
      fmt::print("{}\n", store_history(words[1], example(), std::stoul(words[3]), std::stod(words[4])));
    } else if (is("commits", 5)) {
      store_commits(words[1], example(), std::stoul(words[3]), std::stoul(words[4]));
    } else if (is("heartbeats", 4)) {
      fmt::print("{}\n", slowest_heartbeat(words[1], example(), words[3]));
    } else {
      throw input_error("this program is run by ops/benchmarks/orchestrator");
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
