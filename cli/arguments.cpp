#include "cli/arguments.h"

#include <algorithm>

#include "analysis/ratio.h"
#include "base/folders.h"
#include "base/units.h"
#include "checkpoints/cache.h"
#include "cli/settings.h"
#include "core/parameters.h"

namespace nightbench {

std::vector<std::string> Arguments::all(const std::string& name) const {
  return lookup(given_, name).value_or(std::vector<std::string>());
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

std::set<std::string> Arguments::secret_names() const {
  const std::vector<std::string> listed = names("--secret");
  for (const std::string& name : listed) {
    // It may be the secret itself, so it is not repeated.
    if (!is_variable_name(name)) throw input_error("--secret takes the name of a variable, not its value");
    const auto value = environment_variable(name.c_str());
    if (!value) throw input_error("--secret names {}, which is not set", name);
    remember_secret(*value);
  }
  return {listed.begin(), listed.end()};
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

std::optional<double> Arguments::price() const {
  const Parameter price{"--price", ParameterType::amount, std::nullopt, 0, 1'000'000'000};
  return has("--price") ? std::optional(price.read(required("--price")).number()) : std::nullopt;
}

TableFormat Arguments::format() const {
  return parsed("--format", parse_name<TableFormat>).value_or(TableFormat::table);
}

}  // namespace nightbench
