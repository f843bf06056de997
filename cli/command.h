#pragma once

// How a command is declared. Only main.cpp knows the argument parser, and builds it and the help from these.

#include <functional>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/options.h"

namespace nightbench {

enum class Exit { fine = 0, failed = 1, bad_input = 2, environment = 3, interrupted = 130 };

// Where a command runs for someone who is logged in.
enum class Reach {
  here,
  reads,    // it reads the database and nothing else, so the coordinator runs it
  chooses,  // it starts here, and has the coordinator run the part that only reads
};

struct Command {
  std::string name;  // two words for one of a group, as in "engine check"
  std::string summary;
  std::vector<Option> options;
  std::function<Exit(const Arguments&)> run;
  Reach reach = Reach::here;
  bool takes_settings = false;  // see cli/settings.h
};

inline constexpr const char* kAbout =
    "Benchmarks LLM inference on one machine or a fleet, and keeps every result.";

Command init_command();
Command plan_command();
Command run_command();
Command coordinator_command();
Command invite_command();
Command keys_command();
Command revoke_command();
Command agent_command();
Command join_command();
Command slurm_command();
Command login_command();
Command logout_command();
Command submit_command();
Command status_command();
Command agents_command();
Command logs_command();
Command pause_command();
Command resume_command();
Command cancel_command();
Command retry_command();
Command query_command();
Command show_command();
Command sql_command();
Command compare_command();
Command history_command();
Command bisect_command();
Command audit_command();
Command reproduce_command();
Command bundle_command();
Command verify_command();
Command import_command();
Command export_command();
Command report_command();
Command serve_command();
Command backup_command();
Command restore_command();
Command doctor_command();
Command completion_command();
Command man_command();
Command engine_list_command();
Command engine_check_command();
Command engine_logits_command();

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace nightbench
