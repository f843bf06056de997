#pragma once

#include "agent/job/job_runner.h"
#include "tests/support/fixtures.h"
#include "tests/support/program.h"

namespace nightbench {

class Running : public testing::Test {
 protected:
  Job shell(const std::string& script, Params params = {}) const {
    params.insert({{"engine", "command"}, {"command", Value::List{"sh", "-c", script, "sh", "{x}"}}});
    return {{}, with_defaults(params), 60, folder.path(), std::nullopt};
  }
  std::optional<Attempt> try_run(const Job& job, size_t slot = 0) const {
    JobControl control(cancel);
    control.clock_offset = clock_offset;
    return runner.run(job, slot, control);
  }
  Attempt run(const Job& job) const { return try_run(job).value(); }
  std::string outcome(const Job& job) const {
    const Result result = run(job).result;
    return name_of(result.status) + ": " + result.error.value_or("");
  }
  std::string read(const std::string& name) const { return try_read_file(folder.path() / name).value_or(""); }

  ScratchFolder folder;
  Wakeup cancel;
  double clock_offset = 0;
  JobRunner runner{fake_agent("a"), folder.path(), {folder.path() / "cache"}, [](const std::string&) {}};
};

}  // namespace nightbench
