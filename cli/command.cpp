#include "cli/command.h"

#include <stdexcept>

#include "cli/guide.h"

namespace nightbench {

std::vector<Command> all_commands() {
#define NIGHTBENCH_MAKE_COMMAND(ID) ID##_command(),
  std::map<std::string, Command> by_name;
  for (const Command& command : {NIGHTBENCH_COMMANDS(NIGHTBENCH_MAKE_COMMAND)})
    by_name.emplace(command.name, command);
  std::vector<Command> commands;
  for (const GuideSection& section : guide()) {
    for (const GuideEntry& entry : section.entries) {
      Command& command = commands.emplace_back(std::move(by_name.at(entry.command)));
      command.task = section.task;
      command.example = entry.example;
    }
  }
  if (commands.size() != by_name.size()) throw std::logic_error("cli/guide.cpp lacks a command");
  return commands;
}

}  // namespace nightbench
