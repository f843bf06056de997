#pragma once

#include "tests/support/program.h"
#include "tests/support/repository.h"

namespace nightbench {

// Sweeps of shell scripts that report the figures they are told to.
class OwnBenchmarks : public EndToEnd {
 protected:
  // A line of shell that reports `time` in milliseconds.
  static std::string reporting(const std::string& time) {
    return R"(echo "{\"event\": \"samples\", \"metric\": \"time\", \"unit\": \"ms\", \"values\": [)" + time +
           R"(]}" >> "$NIGHTBENCH_EVENTS")" + "\n";
  }
  static std::string sweep_of(const std::string& params, const std::string& more = "trials: 4") {
    return fmt::format("params: {{engine: command, {}}}\nreruns: 0\n{}\n", params, more);
  }
  void write_program(const std::string& name, const std::string& text) const {
    write(name, "#!/bin/sh\n" + text);
    std::filesystem::permissions(path(name), std::filesystem::perms::owner_all);
  }
  Ended run_file(const std::string& file, const std::vector<std::string>& environment = {}) const {
    Ended ended = start({"run", file}, environment)->wait();
    EXPECT_EQ(ended.code, 0) << ended.err;
    return ended;
  }
  // Each point's median in milliseconds and its trials, as in "38x4", sorted.
  std::vector<std::string> figures(const std::string& filter = "") const {
    std::vector<std::string> found;
    for (const Json& row : json({"query", filter, "--metric", "time"})) {
      if (!row.at("median").is_null())
        found.push_back(
            fmt::format("{:.0f}x{}", 1000 * row.at("median").get<double>(), row.at("trials").get<int>()));
    }
    std::ranges::sort(found);
    return found;
  }
  std::vector<std::string> outcomes() const {
    return rows("SELECT status, error FROM results ORDER BY 1, 2");
  }
};

}  // namespace nightbench
