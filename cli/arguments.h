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
  // Of --secret. Throws an input error unless each is a variable that is set.
  std::set<std::string> secret_names() const;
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

}  // namespace nightbench
