#pragma once

// The commands by task, in the order of the help, each with an example.

#include <string>
#include <vector>

namespace nightbench {

struct GuideEntry {
  std::string command;
  std::string example;  // lines of shell
};

struct GuideSection {
  std::string task;
  std::vector<GuideEntry> entries;
};

const std::vector<GuideSection>& guide();

}  // namespace nightbench
