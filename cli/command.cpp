#include "cli/command.h"

#include <algorithm>

#include "analysis/ratio.h"
#include "checkpoints/cache.h"
#include "cli/settings.h"
#include "core/folders.h"
#include "core/parameters.h"
#include "core/units.h"

namespace nightbench {

std::vector<Command> all_commands() {
  return {init_command(),   plan_command(),      run_command(),          coordinator_command(),
          invite_command(), keys_command(),      revoke_command(),       agent_command(),
          join_command(), slurm_command(), login_command(),  logout_command(),    submit_command(),       status_command(),
          agents_command(), logs_command(),      pause_command(),        resume_command(),
          cancel_command(), retry_command(),     query_command(),        show_command(),
          sql_command(),    compare_command(),   history_command(),      bisect_command(),
          audit_command(),  reproduce_command(), bundle_command(),       verify_command(),
          import_command(), export_command(),    report_command(),       serve_command(),
          backup_command(), doctor_command(),    engine_check_command(), engine_logits_command(), completion_command(), man_command()};
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  const auto found = given_.find(name);
  return found == given_.end() ? std::vector<std::string>{} : found->second;
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  return has(name) ? std::optional(required(name)) : std::nullopt;
}

int Arguments::count(const std::string& name, int fallback, int most) const {
  if (!has(name)) return fallback;
  return static_cast<int>(
      Parameter{name, ParameterType::count, std::nullopt, 1, most}.read(required(name)).integer());
}

Arguments Arguments::with(const std::string& name, const std::string& value) const {
  Arguments changed = *this;
  changed.given_[name] = {value};
  return changed;
}

Arguments Arguments::without(const std::vector<std::string>& names) const {
  Arguments changed = *this;
  for (const std::string& name : names) changed.given_.erase(name);
  return changed;
}

std::vector<std::string> Arguments::names(const std::string& name) const {
  std::vector<std::string> items;
  for (const std::string& list : all(name)) {
    for (const std::string& item : split(list, ',')) items.emplace_back(trim(item));
  }
  return items;
}

std::string Arguments::output(const std::string& name) const {
  std::string file = text(name).value_or("-");
  const std::string own = database().file();
  for (const std::string& kept : {own, own + "-wal", own + "-shm"}) {
    if (std::error_code missing; std::filesystem::equivalent(file, kept, missing))
      throw input_error("{} names the database itself", name);
  }
  return file;
}

double Arguments::margin() const { return parsed("--margin", parse_share).value_or(kDefaultMargin); }

std::optional<Better> Arguments::better() const { return parsed("--better", parse_name<Better>); }

DatabasePath Arguments::database() const {
  if (has("--db")) return DatabasePath(required("--db"));
  const auto configured = environment_variable("NIGHTBENCH_DB") ? std::nullopt : configured_database();
  return DatabasePath(configured ? *configured : DatabasePath::default_file());
}

Client Arguments::client() const {
  const auto login = has("--db") || environment_variable("NIGHTBENCH_DB") ? std::nullopt : current_login();
  return login ? Client(*login) : Client(database());
}

std::optional<std::string> Arguments::token(const std::string& name) const {
  if (!has(name)) return environment_variable("NIGHTBENCH_TOKEN");
  return required(name) == "-" ? read_file("/dev/stdin", 4096) : required(name);
}

std::optional<double> Arguments::until() const {
  return parsed("--until",
                [now = wall_now()](const std::string& text) { return now + time_until(text, now); });
}

int64_t Arguments::cache_limit() const {
  return static_cast<int64_t>(
      std::min(parsed("--cache-limit", parse_bytes).value_or(kDefaultCacheLimit), 1e18));
}

FinishHooks Arguments::hooks() const {
  FinishHooks hooks{text("--on-finish"),
                    has("--webhook") ? text("--webhook") : environment_variable("NIGHTBENCH_WEBHOOK")};
  hooks.check();
  return hooks;
}

Tools Arguments::tools() const {
  const Tools usual = Tools::from_environment();
  return {Tools::program(text("--python").value_or(usual.python)),
          Tools::program(text("--llama-bench").value_or(usual.llama_bench))};
}

TableFormat Arguments::format() const {
  return with_context("--format",
                      [&] { return parse_name<TableFormat>(text("--format").value_or("table")); });
}

Option database_option() {
  return {"--db", "FILE",
          "The database (default: NIGHTBENCH_DB, else the login's, else the config file's, else in the user's data folder)"};
}

Option tag_option() { return {"--tag", "TAG", "A tag for run_on to ask for", Option::Count::repeated}; }

Option cache_dir_option() { return {"--cache-dir", "DIR", "For checkpoints and remembered hashes"}; }

Option idle_for_option() {
  return {"--idle-for", "DURATION", "How long an agent that exits when idle waits for a job (default: 1m)"};
}

Option allow_commands_option() {
  return {"--allow-commands", "", "Run sweeps' own commands, builds and Python, as this user"};
}

Option sweep_file_option() { return {"SWEEP", "", "The sweep's YAML file", Option::Count::required}; }

Option set_option() {
  return {"--set", "KEY=VALUE", "Fix a parameter (a [list] is an axis), or a key such as trials",
          Option::Count::repeated};
}

Option format_option() { return {"--format", "FORMAT", "table (the default), json, csv or markdown"}; }

Option margin_option() { return {"--margin", "PERCENT", "A difference too small to matter (default: 2%)"}; }

Option better_option() {
  return {"--better", "WAY", "higher or lower, for a metric of your own whose unit does not tell"};
}

Option python_option() {
  return {"--python", "PROGRAM", "For engine: pytorch (default: NIGHTBENCH_PYTHON, else python3)"};
}

Option llama_bench_option() {
  return {"--llama-bench", "PROGRAM",
          "For engine: llama.cpp (default: NIGHTBENCH_LLAMA_BENCH, else on the PATH)"};
}

Option sweep_option() { return {"SWEEP", "", "An id, a name or last (the default)"}; }

Option until_option() {
  return {"--until", "TIME", "Stop by then, such as 07:00 here, or after 8h; what is left ends skipped"};
}

Option cache_limit_option() {
  return {"--cache-limit", "SIZE", "For checkpoints that are fetched or made (default: 200GiB)"};
}

Option on_finish_option() {
  return {"--on-finish", "COMMAND",
          "A shell line to run when a sweep ends, with its summary as JSON on standard input"};
}

Option webhook_option() {
  return {"--webhook", "URL", "Where to POST that JSON (default: NIGHTBENCH_WEBHOOK)"};
}

Option slots_option() {
  return {"--slots", "N", "Run N jobs at once on a device; those that overlap are flagged shared"};
}

}  // namespace nightbench
