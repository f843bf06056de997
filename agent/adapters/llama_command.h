#pragma once

#include <string>
#include <vector>

#include "agent/adapters/engine_site.h"

namespace nightbench {

// Makes the command of llama-bench, or for a `batch` above 1 that of llama-batched-bench, from a job's
// parameters. The two name many options alike, but a switch takes 0 or 1 in the first and nothing in the
// second.
class LlamaCommand {
 public:
  LlamaCommand(const EngineSite& site, const EngineInput& input);

  // Throws an `unsupported` error for an option that follows from nightbench's own parameters.
  static void check(const Params& params);

  bool is_batched() const { return is_batched_; }
  const std::string& program() const { return program_; }

  // The command, with the arguments that say what to time at its end.
  std::vector<std::string> with_test(const std::vector<std::string>& test) const;

  // Newer builds have --load-mode in place of --mmap and --direct-io. If the build has refused `option` and
  // it has such another spelling, this takes that from now on and returns true.
  bool respell(const std::string& option);

  // The value of an option, such as --cache-type-k, if the job sets it under any of its names.
  std::optional<Value> option(const std::string& name) const;

  // The point of `engine: server` whose llama-server computes as this command does.
  Params as_server() const;

 private:
  static std::vector<std::string> words_for(const std::string& option, const Value& value,
                                            bool has_bare_switches);

  const EngineInput& input_;
  bool is_batched_;
  std::string program_;
  Params options_;  // by their long names
  bool was_respelt_ = false;
};

}  // namespace nightbench
