#pragma once

// How a command is declared. Only main.cpp knows the argument parser; it builds the parser and the help.

#include <functional>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/options.h"

namespace nightbench {

enum class Exit { fine = 0, failed = 1, bad_input = 2, environment = 3, interrupted = 130 };

// Where a command runs when the user is logged in to a remote coordinator (`nightbench login`).
enum class Reach {
  here,     // on the user's machine
  reads,    // on the coordinator's machine, since the command only reads the database
  chooses,  // starts on the user's machine, and itself decides what to run on the coordinator
};

struct Command {
  std::string name;  // two words for one of a group, as in "engine check"
  std::string summary;
  std::vector<Option> options;
  std::function<Exit(const Arguments&)> run;
  Reach reach = Reach::here;
  bool takes_settings = false;    // see cli/settings.h
  std::string task{}, example{};  // from cli/guide.h
};

inline constexpr const char* kAbout =
    "Benchmarks LLM inference on one machine or a fleet, and keeps every result.";

// Every command. For each ID, a file in cli/commands/ defines ID_command().
// clang-format off
#define NIGHTBENCH_COMMANDS(EACH) \
  EACH(init) EACH(plan) EACH(run) EACH(coordinator) EACH(invite) EACH(keys) \
  EACH(revoke) EACH(agent) EACH(join) EACH(slurm) EACH(login) EACH(logout) \
  EACH(submit) EACH(status) EACH(agents) EACH(logs) EACH(pause) EACH(resume) \
  EACH(cancel) EACH(retry) EACH(answer) EACH(query) EACH(show) EACH(sql) EACH(compare) \
  EACH(history) EACH(bisect) EACH(audit) EACH(reproduce) EACH(bundle) EACH(verify) \
  EACH(import) EACH(export) EACH(report) EACH(serve) EACH(backup) EACH(restore) \
  EACH(tag) EACH(note) EACH(retract) EACH(purge) \
  EACH(doctor) EACH(engine_list) EACH(engine_check) EACH(engine_logits) EACH(completion) EACH(man)
// clang-format on

#define NIGHTBENCH_DECLARE_COMMAND(ID) Command ID##_command();
NIGHTBENCH_COMMANDS(NIGHTBENCH_DECLARE_COMMAND)

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace nightbench
