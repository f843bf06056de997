#pragma once

// How a command is declared. Only main.cpp knows the argument parser, and builds it and the help from these.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/engines.h"
#include "core/metrics.h"
#include "formats/table.h"
#include "service/client.h"
#include "service/finish_hooks.h"

namespace nightbench {

enum class Exit { fine = 0, failed = 1, bad_input = 2, environment = 3, interrupted = 130 };

struct Option {
  enum class Count { optional, required, repeated, one_or_more };

  std::string name;   // "--flag", or a positional argument's "NAME"
  std::string value;  // what the help calls its value; empty for a switch. A FILE or a PATH is never a
                      // login's to name
  std::string help;
  Count count = Count::optional;

  bool is_required() const { return count == Count::required || count == Count::one_or_more; }
  bool repeats() const { return count == Count::repeated || count == Count::one_or_more; }
};

// What the user gave, by the option's name.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> given) : given_(std::move(given)) {}

  bool has(const std::string& name) const { return !all(name).empty(); }
  std::vector<std::string> all(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;
  std::string required(const std::string& name) const { return given_.at(name).back(); }
  // Throws an input error outside 1 to `most`.
  int count(const std::string& name, int fallback, int most) const;

  // Nothing without the option. A mistake in it is thrown under its name.
  template <class Parse>
  auto parsed(const std::string& name, Parse parse) const {
    const auto read = [&] { return parse(required(name)); };
    return has(name) ? std::optional(with_context(name, read)) : std::nullopt;
  }
  const std::map<std::string, std::vector<std::string>>& given() const { return given_; }

  Arguments with(const std::string& name, const std::string& value) const;
  Arguments without(const std::vector<std::string>& names) const;
  // The coordinator is running the command for someone who is logged in.
  bool is_from_login() const { return has(kFromLogin); }
  static constexpr const char* kFromLogin = "(from a login)";

  // Each of a repeated option's values, which may also be lists with commas.
  std::vector<std::string> names(const std::string& name) const;
  // A file to write, or "-". Throws an input error if it is one of the database's own.
  std::string output(const std::string& name) const;
  double margin() const;
  std::optional<Better> better() const;

  // On this machine, whatever login there is.
  DatabasePath database() const;
  // The database that is named, else the coordinator that the user is logged in to, else the default
  // database.
  Client client() const;
  // From the option, from standard input if that is "-", else from NIGHTBENCH_TOKEN.
  std::optional<std::string> token(const std::string& name) const;
  // Seconds since 1970.
  std::optional<double> until() const;
  int64_t cache_limit() const;
  FinishHooks hooks() const;
  Tools tools() const;
  TableFormat format() const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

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

inline constexpr const char* kAbout = "Benchmarks LLM inference on one machine or a fleet, and keeps every result.";

// Every command has it.
Option database_option();
// Options that mean the same in every command that has them.
Option tag_option();
Option cache_dir_option();
Option idle_for_option();
Option allow_commands_option();
Option sweep_file_option();
Option set_option();
Option format_option();
Option margin_option();
Option better_option();
Option python_option();
Option llama_bench_option();
Option slots_option();
Option sweep_option();
Option until_option();
Option cache_limit_option();
Option on_finish_option();
Option webhook_option();
inline constexpr int kMostSlotsADevice = 256;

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
Command doctor_command();
Command completion_command();
Command man_command();
Command engine_check_command();
Command engine_logits_command();

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace nightbench
