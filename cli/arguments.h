#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/adapters/tools.h"
#include "client/client.h"
#include "core/metrics.h"
#include "formats/table.h"
#include "workflows/finish_hooks.h"

namespace nightbench {

// The options and positional arguments of a command line, by name.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> given) : given_(std::move(given)) {}

  bool has(const std::string& name) const { return !all(name).empty(); }
  std::vector<std::string> all(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;
  std::string required(const std::string& name) const { return given_.at(name).back(); }
  // Throws an input error outside 1 to `most`.
  int count(const std::string& name, int fallback, int most) const;

  // Returns the option's parsed value, or nothing if it is absent. An error is prefixed with its name.
  template <class Parse>
  auto parsed(const std::string& name, Parse parse) const {
    const auto read = [&] { return parse(required(name)); };
    return has(name) ? std::optional(with_context(name, read)) : std::nullopt;
  }
  const std::map<std::string, std::vector<std::string>>& given() const { return given_; }

  Arguments with(const std::string& name, const std::string& value) const;
  Arguments without(const std::vector<std::string>& names) const;
  // Whether the coordinator is running this command for a logged-in remote user.
  bool is_from_login() const { return has(kFromLogin); }
  static constexpr const char* kFromLogin = "(from a login)";

  // Returns all values of a repeated option, with comma-separated lists split.
  std::vector<std::string> names(const std::string& name) const;
  // Returns the variable names given with --secret. Throws an input error unless each variable is set.
  std::set<std::string> secret_names() const;
  // Returns the file to write, or "-" for standard output. Throws an input error for a file of the database.
  std::string output(const std::string& name) const;
  double margin() const;                 // --margin, as a fraction
  std::optional<Better> better() const;  // --better

  // Returns the local database's path, ignoring any login.
  DatabasePath database() const;
  // Returns a client of the database that the user named, else of the coordinator that they are logged in to,
  // else of the default database.
  Client client() const;
  // Reads a token from the option, from standard input if its value is "-", or else from NIGHTBENCH_TOKEN.
  std::optional<std::string> token(const std::string& name) const;
  // Returns the time of --until, in seconds since 1970.
  std::optional<double> until() const;
  int64_t cache_limit() const;
  FinishHooks hooks() const;  // --on-finish and --webhook
  Tools tools() const;        // --python and --llama-bench
  std::optional<double> price() const;
  TableFormat format() const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

}  // namespace nightbench
