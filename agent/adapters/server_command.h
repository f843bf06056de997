#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/adapters/engine_site.h"
#include "core/serving/presets.h"

namespace nightbench {

// Makes a server's command from its preset and a point's parameters.
class ServerCommand {
 public:
  ServerCommand(const EngineSite& site, const EngineInput& input, int port);

  const ServerPreset& preset() const { return preset_; }
  // The command that starts the server, and the variables that it gets beside the job's.
  std::vector<std::string> arguments() const { return arguments_with(values_, program_); }
  std::map<std::string, std::string> environment() const;
  std::map<std::string, std::string> own_variables() const {
    return variables_with(values_);
  }  // of its preset and point
  // The server's program with other arguments, given as a preset gives them.
  std::vector<std::string> with_arguments(const std::string& words) const;
  std::string filled(const std::string& text) const { return fill_placeholders(text, values_); }
  // The command as it is recorded: with no secret, and with placeholders for what differs from run to run.
  std::string as_recorded() const;

 private:
  std::vector<std::string> arguments_with(const Params& values, const std::string& program) const;
  std::map<std::string, std::string> variables_with(const Params& values) const;
  void add_option(const std::string& name, const Value& value, std::vector<std::string>& words) const;

  const ServerPreset& preset_;
  Params values_;  // the parameters, and the other placeholders
  std::string program_;
};

}  // namespace nightbench
